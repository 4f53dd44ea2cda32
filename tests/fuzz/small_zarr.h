#pragma once

#include "common/os/files.h"

namespace rasterfeed::fuzz {

/// Two scenes with agents and light faces, each table in one chunk, and a mask for 0.5.
fs::path write_small_zarr(const std::string& compressor);

/// The JSON file without its white space, where mutations would be wasted.
std::string compact_json(const fs::path& file);

}  // namespace rasterfeed::fuzz
