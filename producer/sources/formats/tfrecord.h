#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "common/os/files.h"

/// TensorFlow's container: each record has a length and data, each followed by a checksum. Input errors name no file.
namespace rasterfeed::tfrecord {

std::uint32_t crc32c(std::string_view bytes);

/// Whether the path is a regular file that starts with a length and its correct checksum.
bool recognise(const fs::path& file);

/// A record as it was read from its file.
class Record {
 public:
  Record(std::string framed, std::string fault) : framed_(std::move(framed)), fault_(std::move(fault)) {}

  /// Its bytes in the file. There are none if it could not be read.
  std::string_view framed() const { return framed_; }
  /// Its own bytes. Throws if it could not be read, or fails its checksum.
  std::string_view verified() const;

 private:
  std::string framed_;
  std::string fault_;
};

/// Reads the file once from front to back, for as long as `take` returns true. A record whose length is cut or corrupt
/// is the last.
void read_records(const fs::path& file, const std::function<bool(Record)>& take);

}  // namespace rasterfeed::tfrecord
