#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

/// Tells which name a typed word was meant to be.
namespace rasterfeed {

/// Its letters and digits in lower case, so that `raster-size`, `rasterSize` and `RASTER_SIZE` are equal.
std::string letters_of(std::string_view word);

/// How many letters must be added, dropped, replaced or swapped to make one word the other. Case is ignored.
std::size_t edit_distance(std::string_view a, std::string_view b);

/// The entry of `known` that `word` most likely misspells, if any.
std::optional<std::string> near_miss(std::string_view word, std::span<const std::string> known);

}  // namespace rasterfeed
