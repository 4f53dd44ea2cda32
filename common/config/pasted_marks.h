#pragma once

#include <optional>
#include <string_view>

/// What copying from a web page or a chat leaves in a config, and the eye does not see.
namespace rasterfeed {

/// The name of an invisible character in `text`, if it has one.
std::optional<std::string_view> invisible_character_in(std::string_view text);

/// Throws an error that names the first such mark and its line. In text that is valid YAML, it looks only where a mark
/// changes the meaning: at either end of a key or a value that has no quotes.
void refuse_pasted_marks(std::string_view text, std::string_view file, bool is_valid_yaml);

}  // namespace rasterfeed
