#pragma once

#include <string>
#include <string_view>

namespace rasterfeed {

/// A path or a pattern as one word of a shell's command. An apostrophe is written so that Python reads the word too.
inline std::string shell_quoted(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) {
    if (letter == '\'') {
      word += R"('"'"')";
    } else {
      word += letter;
    }
  }
  return word + "'";
}

}  // namespace rasterfeed
