#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

/// The limits that containers and job schedulers set. In both functions `root` stands for /, so that a test can lay out
/// the kernel's files itself.
namespace rasterfeed {

/// The folders that may hold a limit of this controller on this process: its own group's, and those of all groups above
/// it, in cgroup v1 and v2. Some may not exist, because a container sees its own group at the top.
std::vector<std::filesystem::path> cgroup_folders(std::string_view controller, const std::filesystem::path& root = "/");

struct MemoryLimit {
  std::uint64_t bytes = 0;
  bool is_cgroups = false;  ///< If false, the limit is the machine's RAM.
};

/// The most memory that this process could ever have, without swap.
MemoryLimit memory_limit(const std::filesystem::path& root = "/");

}  // namespace rasterfeed
