#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rasterfeed {

/// What /proc/PID/stat says of a process.
struct ProcessStatus {
  pid_t id = 0;
  pid_t parent = 0;
  std::string name;
  bool is_zombie = false;
  bool has_terminal = false;
  std::uint64_t disk_faults = 0;
  std::uint64_t cpu_ticks = 0;
  std::uint64_t start_ticks = 0;  ///< Since the machine started.
};

/// All zeros if /proc does not show the process.
ProcessStatus status_of(pid_t process);

/// This process, its parent, and so on, as far as /proc shows them.
std::vector<ProcessStatus> self_and_ancestors();

/// Whether a process was started with this variable at this value. It is false for another user's process.
bool was_started_with(pid_t process, std::string_view name, std::string_view value);

}  // namespace rasterfeed
