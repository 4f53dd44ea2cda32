#pragma once

#include <sys/types.h>

#include <cstdint>

#include "common/os/descriptor.h"

namespace rasterfeed {

/// How many more descriptors this process can open, counted up to `most`. Throws if it is the system that has too few.
int spare_descriptors(int most);

/// These throw, and name the limit, unless this process can have `count` more at once.
void require_descriptors(int count);
void require_threads(int count);

/// Opens /dev/null in place of each standard stream that is closed, as a daemon's may be. Otherwise our next socket or
/// file would take that stream's number, and receive all that is printed.
void reserve_standard_streams();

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

}  // namespace rasterfeed
