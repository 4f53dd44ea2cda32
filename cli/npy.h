#pragma once

#include <span>
#include <vector>

#include "common/os/files.h"
#include "rasterfeed/dtype.h"

namespace rasterfeed::cli {

/// What precedes the values in a .npy file. It is padded to `least_bytes`, so that it can replace a longer one.
std::string npy_header(DType dtype, std::span<const std::int64_t> shape, bool fortran_order = false,
                       std::size_t least_bytes = 0);

/// Parses the bytes of a one-dimensional .npy file of integers.
std::vector<std::int64_t> parse_npy_indices(std::string_view bytes, const std::string& file);
std::vector<std::int64_t> read_npy_indices(const fs::path& file);

}  // namespace rasterfeed::cli
