#include "common/base/aliases.h"

#include <boost/algorithm/string/replace.hpp>
#include <map>
#include <mutex>

#include "common/base/fail.h"

namespace rasterfeed {
namespace {

struct Aliases {
  std::mutex mutex;
  std::map<std::string, std::string> shown_for;
};

// It is never destroyed, because threads may log during exit.
Aliases& aliases() {
  static auto* const instance = new Aliases;
  return *instance;
}

}  // namespace

void add_alias(const std::string& text, const std::string& shown) {
  const std::lock_guard lock(aliases().mutex);
  aliases().shown_for[one_line(text)] = one_line(shown);
}

std::string with_aliases(std::string_view message) {
  std::string line = one_line(message);
  const std::lock_guard lock(aliases().mutex);
  for (const auto& [text, shown] : aliases().shown_for) boost::replace_all(line, text, shown);
  return line;
}

}  // namespace rasterfeed
