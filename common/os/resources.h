#pragma once

#include <sys/types.h>

#include <cstdint>

#include "common/os/descriptor.h"

namespace rasterfeed {

/// How many more descriptors this process can open, counted up to `most`.
int spare_descriptors(int most);

/// Whether `count` more threads can run at once.
bool can_start_threads(int count);

/// Memory for this user's processes to share, outside /dev/shm and its limit. Pages are taken when first written.
Descriptor anonymous_memory(const char* name, std::size_t bytes);

struct ProcessUse {
  std::uint64_t cpu_ns = 0;
  std::uint64_t disk_faults = 0;
  std::uint64_t private_bytes = 0;  ///< Resident, less files and shared memory.

  ProcessUse& operator+=(const ProcessUse& other);
};

/// Zeros for a process that has gone.
ProcessUse use_of(pid_t process);
ProcessUse use_of_ended_children();

/// 0 if it has none, or has gone.
pid_t parent_of(pid_t process);

}  // namespace rasterfeed
