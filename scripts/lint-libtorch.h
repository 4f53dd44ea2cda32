// Only for clang-tidy. Clang instantiates a constexpr std::vector at once, and LibTorch 1.13 uses vectors of a type
// that is still incomplete. So std::vector is read here as it was before C++20.
#include <memory>
#include <string>

#pragma push_macro("_GLIBCXX20_CONSTEXPR")
#undef _GLIBCXX20_CONSTEXPR
#define _GLIBCXX20_CONSTEXPR
#define __fill_a1 fill_bits  // Declared constexpr in an earlier header.
#include <vector>
#undef __fill_a1
#pragma pop_macro("_GLIBCXX20_CONSTEXPR")
