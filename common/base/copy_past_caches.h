#pragma once

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace rasterfeed {

/// Copies with non-temporal stores, for bytes that will not be read soon. Ordinary stores would first fetch every cache
/// line that they overwrite. Call finish_copies() before telling another thread about the bytes.
inline void copy_past_caches(std::byte* to, const std::byte* from, std::size_t bytes) {
  std::size_t at = 0;
#ifdef __SSE2__
  constexpr std::size_t line = 64;
  constexpr std::size_t ahead = 2048;  // The processor's own prefetch stops at each page's end.
  at = std::min(-reinterpret_cast<std::uintptr_t>(to) % line, bytes);
  std::copy_n(from, at, to);
  for (; at + line <= bytes; at += line) {
    __builtin_prefetch(from + std::min(at + ahead, bytes));
    for (std::size_t part = 0; part < line; part += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + at + part),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at + part)));
    }
  }
#endif
  std::copy(from + at, from + bytes, to + at);
}

inline void finish_copies() {
#ifdef __SSE2__
  _mm_sfence();
#endif
}

}  // namespace rasterfeed
