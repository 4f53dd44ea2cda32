#pragma once

#include <string>
#include <string_view>

namespace rasterfeed {

/// From now on, this process's log shows `shown` in place of `text`. It is for the paths of scratch files, which stand
/// for something that the user knows by another name.
void add_alias(const std::string& text, const std::string& shown);

/// A message as the log would show it.
std::string with_aliases(std::string_view message);

}  // namespace rasterfeed
