#include "common/base/cgroup.h"

#include <unistd.h>

#include <fstream>
#include <sstream>

namespace rasterfeed {

namespace fs = std::filesystem;

std::vector<fs::path> cgroup_folders(std::string_view controller, const fs::path& root) {
  std::vector<fs::path> folders;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is "number:controllers:group". The line of cgroup v2 lists no controllers.
  for (std::string line; std::getline(groups, line);) {
    std::string number, controllers, group;
    std::istringstream fields(line);
    std::getline(std::getline(std::getline(fields, number, ':'), controllers, ':'), group);
    const bool is_v2 = controllers.empty();
    if (!is_v2 && ("," + controllers + ",").find("," + std::string(controller) + ",") == std::string::npos) continue;
    folders.push_back(is_v2 ? root / "sys/fs/cgroup" : root / "sys/fs/cgroup" / controller);
    for (const fs::path& part : fs::path(group).relative_path()) folders.push_back(folders.back() / part);
  }
  return folders;
}

MemoryLimit memory_limit(const fs::path& root) {
  MemoryLimit limit{static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE))};
  for (const fs::path& folder : cgroup_folders("memory", root)) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      std::uint64_t bytes = 0;
      std::ifstream(folder / name) >> bytes;  // `bytes` stays 0 if the file is absent or says "max".
      if (bytes > 0 && bytes < limit.bytes) limit = {bytes, true};
    }
  }
  return limit;
}

}  // namespace rasterfeed
