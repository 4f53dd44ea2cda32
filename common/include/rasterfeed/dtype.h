#pragma once

#include <cstddef>

namespace rasterfeed {

enum class DType { uint8, float16, bfloat16, float32, float64, int64, int32, boolean };

constexpr std::size_t size_of(DType dtype) {
  switch (dtype) {
    case DType::boolean:
    case DType::uint8: return 1;
    case DType::float16:
    case DType::bfloat16: return 2;
    case DType::int32:
    case DType::float32: return 4;
    default: return 8;
  }
}

}  // namespace rasterfeed
