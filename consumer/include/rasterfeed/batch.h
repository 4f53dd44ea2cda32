#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "rasterfeed/dtype.h"
#include "rasterfeed/error.h"
#include "rasterfeed/role.h"

namespace rasterfeed {

/// The CPU, or a GPU by its CUDA number.
struct Device {
  int gpu = -1;

  /// From "cpu", "cuda" or "cuda:N".
  RASTERFEED_API static Device parse(std::string_view name);
  bool is_cuda() const { return gpu >= 0; }
};

/// One key of a batch. Its memory is the user's for as long as a copy of `owner` lives.
struct Array {
  std::string key;
  DType dtype = DType::uint8;
  Device device;
  std::vector<std::int64_t> shape;    ///< The first axis is the batch's size, or the joined rows of a ragged axis.
  std::vector<std::int64_t> strides;  ///< In elements. Only a channels-last image is not in C order.
  void* data = nullptr;
  std::shared_ptr<void> owner;
  bool is_text = false;  ///< Its last axis holds the UTF-8 bytes of a string, padded with zeros.
  Role role = Role::input;
  bool is_ragged = false;  ///< It holds the joined rows of a ragged axis, or their offsets, and so has no batch axis.

  std::size_t bytes() const {
    std::size_t total = size_of(dtype);
    for (const std::int64_t length : shape) total *= static_cast<std::size_t>(length);
    return total;
  }
};

/// l5kit's keys, each stacked over the batch's samples.
struct Batch {
  std::int64_t size = 0;
  std::vector<Array> arrays;

  RASTERFEED_API const Array& operator[](std::string_view key) const;
};

}  // namespace rasterfeed
