#include "common/os/ancestors.h"

#include <fmt/core.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

namespace rasterfeed {

std::vector<Ancestor> self_and_ancestors() {
  std::vector<Ancestor> chain;
  for (pid_t id = ::getpid(); id > 0;) {
    // The line is "id (name) state parent group session terminal ...", and the name may hold any character.
    std::string line;
    std::ifstream file(fmt::format("/proc/{}/stat", id));
    std::getline(file, line, '\0');
    const std::size_t open = line.find('(');
    const std::size_t close = line.rfind(')');
    if (open == std::string::npos || close == std::string::npos) break;
    char state = 0;
    pid_t parent = 0;
    long group = 0;
    long session = 0;
    long terminal = 0;
    std::istringstream(line.substr(close + 1)) >> state >> parent >> group >> session >> terminal;
    chain.push_back({id, line.substr(open + 1, close - open - 1), terminal != 0});
    id = parent;
  }
  return chain;
}

bool was_started_with(pid_t process, std::string_view name, std::string_view value) {
  const std::string wanted = fmt::format("{}={}", name, value);
  std::ifstream file(fmt::format("/proc/{}/environ", process));
  for (std::string entry; std::getline(file, entry, '\0');) {
    if (entry == wanted) return true;
  }
  return false;
}

}  // namespace rasterfeed
