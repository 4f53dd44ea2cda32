#include "producer/gl/near_gpu.h"

#include <algorithm>
#include <fstream>
#include <sstream>

namespace rasterfeed::gl {

cpu_set_t narrowed_cores(const cpu_set_t& allowed, const std::string& list, int needed) {
  cpu_set_t near{};
  std::istringstream ranges(list);
  for (unsigned first = 0; ranges >> first; ranges.ignore()) {
    unsigned last = first;
    if (ranges.peek() == '-') ranges.ignore() >> last;
    for (unsigned core = first; core <= std::min<unsigned>(last, CPU_SETSIZE - 1); ++core) CPU_SET(core, &near);
  }
  CPU_AND(&near, &near, &allowed);
  return CPU_COUNT(&near) >= needed ? near : allowed;
}

void stay_near(const std::string& pci_address, int needed_cores) {
  std::string list;
  cpu_set_t allowed{};
  if (!(std::ifstream("/sys/bus/pci/devices/" + pci_address + "/local_cpulist") >> list)) return;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  const cpu_set_t near = narrowed_cores(allowed, list, needed_cores);
  ::sched_setaffinity(0, sizeof near, &near);
}

}  // namespace rasterfeed::gl
