#include "common/config/pasted_marks.h"

#include <array>
#include <sstream>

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

bool is_beside_syntax(std::string_view line, std::string_view mark) {
  constexpr std::string_view syntax = " \t\r:,[]{}";
  line = line.substr(0, line.find_first_of("\"'"));
  for (std::size_t at = line.find(mark); at != std::string_view::npos; at = line.find(mark, at + 1)) {
    const std::size_t after = at + mark.size();
    if (at == 0 || after == line.size() || line.substr(0, at) == "-") return true;
    if (syntax.find(line[at - 1]) != std::string_view::npos || syntax.find(line[after]) != std::string_view::npos) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::optional<std::string_view> invisible_character_in(std::string_view text) {
  for (const Invisible& mark : invisibles) {
    if (text.find(mark.bytes) != std::string_view::npos) return mark.name;
  }
  return std::nullopt;
}

void refuse_pasted_marks(std::string_view text, std::string_view file, bool is_valid_yaml) {
  std::istringstream lines{std::string(text)};
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    line.erase(0, line.find_first_not_of(' '));
    line.erase(std::min(line.find('#'), line.size()));
    for (const Invisible& mark : invisibles) {
      if (is_valid_yaml ? is_beside_syntax(line, mark.bytes) : line.find(mark.bytes) != std::string::npos) {
        fail_input("{}: line {} has {}; {}", file, number, mark.name, mark.fix);
      }
    }
    if (is_valid_yaml || line.find_first_not_of("\t\r ") == std::string::npos) continue;
    if (line.starts_with('\t')) fail_input("{}: line {} is indented with a tab; use spaces", file, number);
    if (line.starts_with("```")) fail_input("{}: line {} is a Markdown fence; delete it", file, number);
  }
}

}  // namespace rasterfeed
