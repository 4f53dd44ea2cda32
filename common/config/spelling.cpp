#include "common/config/spelling.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <vector>

namespace rasterfeed {
namespace {

char lower(char letter) { return static_cast<char>(std::tolower(static_cast<unsigned char>(letter))); }

}  // namespace

std::string letters_of(std::string_view word) {
  std::string letters;
  for (const char letter : word) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0) letters += lower(letter);
  }
  return letters;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  // Entry j of each row is the distance from the first i letters of `a` to the first j of `b`.
  std::vector<std::size_t> before_last(b.size() + 1), last(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    before_last.swap(last);
    last.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({row[j - 1] + 1, last[j] + 1, last[j - 1] + (lower(a[i - 1]) == lower(b[j - 1]) ? 0 : 1)});
      const bool are_swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (are_swapped) row[j] = std::min(row[j], before_last[j - 2] + 1);
    }
  }
  return row.back();
}

std::optional<std::string> near_miss(std::string_view word, std::span<const std::string> known) {
  std::optional<std::string> nearest;
  std::size_t least = word.size() < 6 ? 2 : 3;
  for (const std::string& candidate : known) {
    if (word.size() > candidate.size() + 2) continue;
    if (const std::size_t distance = edit_distance(word, candidate); distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

}  // namespace rasterfeed
