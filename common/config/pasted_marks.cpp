#include "common/config/pasted_marks.h"

#include <algorithm>
#include <array>
#include <sstream>
#include <string>

#include "common/base/fail.h"

namespace rasterfeed {
namespace {

struct Invisible {
  std::string_view bytes;
  std::string_view name;
  std::string_view fix;
};

constexpr std::array<Invisible, 5> invisibles = {{{"\u00a0", "a no-break space", "type a plain one"},
                                                  {"\u202f", "a narrow no-break space", "type a plain one"},
                                                  {"\u2009", "a thin space", "type a plain one"},
                                                  {"\u3000", "an ideographic space", "type a plain one"},
                                                  {"\u200b", "a zero-width space", "delete it"}}};

}  // namespace

std::optional<std::string_view> invisible_character_in(std::string_view text) {
  for (const Invisible& mark : invisibles) {
    if (text.find(mark.bytes) != std::string_view::npos) return mark.name;
  }
  return std::nullopt;
}

void refuse_marks_at_ends(std::string_view scalar, std::string_view file, int line) {
  if (scalar.starts_with('-')) scalar.remove_prefix(1);
  for (const Invisible& mark : invisibles) {
    const bool follows_colon = scalar.find(':' + std::string(mark.bytes)) != std::string_view::npos;
    if (scalar.starts_with(mark.bytes) || scalar.ends_with(mark.bytes) || follows_colon) {
      fail_input("{}: line {} has {}; {}", file, line, mark.name, mark.fix);
    }
  }
}

void refuse_pasted_marks(std::string_view text, std::string_view file) {
  std::istringstream lines{std::string(text)};
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    line.erase(0, line.find_first_not_of(' '));
    line.erase(std::min(line.find('#'), line.size()));
    for (const Invisible& mark : invisibles) {
      if (line.find(mark.bytes) != std::string::npos) {
        fail_input("{}: line {} has {}; {}", file, number, mark.name, mark.fix);
      }
    }
    if (line.find_first_not_of("\t\r ") == std::string::npos) continue;
    if (line.starts_with('\t')) fail_input("{}: line {} is indented with a tab; use spaces", file, number);
    if (line.starts_with("```")) fail_input("{}: line {} is a Markdown fence; delete it", file, number);
  }
}

}  // namespace rasterfeed
