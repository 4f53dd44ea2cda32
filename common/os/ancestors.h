#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

namespace rasterfeed {

struct Ancestor {
  pid_t id = 0;
  std::string name;
  bool has_terminal = false;
};

/// This process, its parent, and so on, as far as /proc shows them.
std::vector<Ancestor> self_and_ancestors();

/// Whether a process was started with this variable at this value. It is false for another user's process.
bool was_started_with(pid_t process, std::string_view name, std::string_view value);

}  // namespace rasterfeed
