#include "common/os/ancestors.h"

#include <fmt/core.h>
#include <unistd.h>

#include <fstream>
#include <iterator>
#include <sstream>

namespace rasterfeed {

ProcessStatus status_of(pid_t process) {
  // The line is "id (name) state parent ...", and the name may hold any character.
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), line, '\0');
  const std::size_t open = line.find('(');
  const std::size_t close = line.rfind(')');
  std::istringstream after_name(line.substr(close + 1));
  const std::vector<std::string> words(std::istream_iterator<std::string>(after_name), {});
  if (words.size() < 20) return {};
  const auto field = [&words](int number) { return std::stoull(words[number - 3]); };  // As proc(5) numbers them.
  return {.id = process,
          .parent = static_cast<pid_t>(field(4)),
          .name = line.substr(open + 1, close - open - 1),
          .is_zombie = words[0] == "Z",
          .has_terminal = field(7) != 0,
          .disk_faults = field(12),
          .cpu_ticks = field(14) + field(15),
          .start_ticks = field(22)};
}

std::vector<ProcessStatus> self_and_ancestors() {
  std::vector<ProcessStatus> chain;
  for (ProcessStatus next = status_of(::getpid()); next.id != 0; next = status_of(next.parent)) chain.push_back(next);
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
