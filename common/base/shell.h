#pragma once

#include <boost/algorithm/string/replace.hpp>
#include <string>
#include <string_view>

namespace rasterfeed {

/// A path or a pattern as one word of a shell's command. An apostrophe is written so that Python reads the word too.
inline std::string shell_quoted(std::string_view text) {
  return "'" + boost::replace_all_copy(std::string(text), "'", R"('"'"')") + "'";
}

}  // namespace rasterfeed
