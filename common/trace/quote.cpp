#include "common/trace/quote.h"

#include "common/base/fail.h"

namespace rasterfeed {

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : one_line(text)) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return quoted + '"';
}

std::string csv_cell(std::string_view text) {
  std::string quoted = text.find_first_of("=+-@") == 0 ? "\"'" : "\"";
  for (const char c : one_line(text)) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace rasterfeed
