#pragma once

#include <optional>
#include <string_view>

/// Finds the invisible characters and markup that copying from a web page or a chat leaves in a config.
namespace rasterfeed {

/// The name of an invisible character in `text`, if it has one.
std::optional<std::string_view> invisible_character_in(std::string_view text);

/// Refuses a key or an unquoted value with an invisible character at either end, or after a colon or a list's dash.
void refuse_marks_at_ends(std::string_view scalar, std::string_view file, int line);

/// For a text that is not valid YAML: names the first such mark, tab or Markdown fence, as the likely cause.
void refuse_pasted_marks(std::string_view text, std::string_view file);

}  // namespace rasterfeed
