#include "producer/sample/world/numpy_math.h"

#include <initializer_list>

// Without the instruction, std::fma is a slower call with the same result. Sanitizers cannot run clone resolvers.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define RASTERFEED_FMA_CLONES __attribute__((target_clones("fma", "default")))
#else
#define RASTERFEED_FMA_CLONES
#endif

namespace rasterfeed {

RASTERFEED_FMA_CLONES Turn numpy_turn(float angle) {
  // Beyond these, NumPy calls the C library.
  constexpr float cosine_limit = 71476.0625F;
  constexpr float sine_limit = 117435.992F;
  if (!(std::abs(angle) <= sine_limit)) return {std::cos(angle), std::sin(angle)};

  const float quarters = std::nearbyint(angle * 0x1.45f306p-1F);
  float rest = angle;
  for (const float part : {-0x1.921fb0p+0F, -0x1.5110b4p-22F, -0x1.846988p-48F}) rest = std::fma(quarters, part, rest);
  const float square = rest * rest;
  float even = 0x1.98e616p-16F;
  for (const float term : {-0x1.6c06dcp-10F, 0x1.55553cp-5F, -0.5F, 1.0F}) even = std::fma(even, square, term);
  float odd = 0x1.7d3bbcp-19F;
  for (const float term : {-0x1.a06bbap-13F, 0x1.11119ap-7F, -0x1.555556p-3F}) odd = std::fma(odd, square, term);
  odd = std::fma(odd * square, rest, rest);

  const float sines[4] = {odd, even, -odd, -even};
  const int quarter = static_cast<int>(quarters);
  return {std::abs(angle) <= cosine_limit ? sines[(quarter + 1) & 3] : std::cos(angle), sines[quarter & 3]};
}

}  // namespace rasterfeed
