#pragma once

#include <cstdint>
#include <vector>

#include "common/os/files.h"

/// TensorFlow's container: each record has a length and data, each followed by a checksum. Input errors name no file.
namespace rasterfeed::tfrecord {

/// How much more a record takes in its file than its own bytes.
inline constexpr std::size_t framing_bytes = 16;

std::uint32_t crc32c(std::string_view bytes);

/// Whether the path is a regular file that starts with a length and its correct checksum.
bool recognise(const fs::path& file);

/// Where each record starts. A record whose length is cut or corrupt is the last, and read() refuses it.
std::vector<std::uint64_t> list(const fs::path& file);

/// A record's bytes, verified.
std::string read(const fs::path& file, std::uint64_t start);

}  // namespace rasterfeed::tfrecord
