#pragma once

#include <sched.h>

#include <string>

namespace rasterfeed::gl {

/// The cores of `allowed` that a list such as "0-15,32-47" names. If those are fewer than `needed`, all of `allowed`.
cpu_set_t narrowed_cores(const cpu_set_t& allowed, const std::string& list, int needed);

/// Moves this thread, and those that it starts, to the NUMA node of a PCI device, where that costs no core it needs.
void stay_near(const std::string& pci_address, int needed_cores);

}  // namespace rasterfeed::gl
