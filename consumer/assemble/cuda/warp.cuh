#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace rasterfeed::cuda {

constexpr unsigned all_lanes = ~0U;

/// Bit j of lane i's result is bit i of lane j's argument.
inline __device__ std::uint32_t transposed(std::uint32_t bits, int lane) {
  std::uint32_t low = 0x0000ffff;
#pragma unroll
  for (int size = 16; size > 0; size /= 2) {
    const bool is_upper = (lane & size) != 0;
    const std::uint32_t other = __shfl_xor_sync(all_lanes, bits, size);
    const std::uint32_t kept = is_upper ? ~low : low;
    bits = (bits & kept) | (__funnelshift_l(other, other, is_upper ? 32 - size : size) & ~kept);
    low ^= low << (size / 2);
  }
  return bits;
}

/// The bits from `first` to `last`, as far as they lie between 0 and 31.
inline __device__ std::uint32_t bit_range(int first, int last) {
  return first > last || first > 31 || last < 0 ? 0 : (2U << min(last, 31)) - (1U << max(first, 0));
}

}  // namespace rasterfeed::cuda
