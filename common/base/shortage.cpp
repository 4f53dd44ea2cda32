#include "common/base/shortage.h"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>

#include "common/base/cgroup.h"
#include "common/base/fail.h"

namespace rasterfeed {
namespace {

/// One limit that is set, and how much of it is left.
struct Headroom {
  std::int64_t left;
  std::string advice;
};

/// Returns the advice for the tightest of the limits that have less than `needed` left.
std::optional<std::string> tightest(const std::vector<Headroom>& limits, std::int64_t needed) {
  const auto found = std::ranges::min_element(limits, {}, &Headroom::left);
  return found != limits.end() && found->left < needed ? std::optional(found->advice) : std::nullopt;
}

/// The number that follows the first `label` in a file, or the one at its start.
std::optional<std::int64_t> number_in(const std::filesystem::path& file, std::string_view label = "") {
  std::ifstream text(file);
  for (std::string line; std::getline(text, line);) {
    const std::size_t at = line.find(label);
    if (at == std::string::npos) continue;
    const char* begin = line.c_str() + at + label.size();
    char* end = nullptr;
    const std::int64_t number = std::strtoll(begin, &end, 10);
    return end != begin ? std::optional(number) : std::nullopt;
  }
  return std::nullopt;
}

std::optional<std::int64_t> soft_limit(int resource) {
  rlimit limit{};
  if (::getrlimit(resource, &limit) != 0 || limit.rlim_cur > INT64_MAX) return std::nullopt;
  return static_cast<std::int64_t>(limit.rlim_cur);
}

std::int64_t threads_of_this_user(const std::string& root) {
  std::int64_t threads = 0;
  std::error_code ignored;
  for (std::filesystem::directory_iterator entry(root + "/proc", ignored), end; entry != end;
       entry.increment(ignored)) {
    const std::filesystem::path status = entry->path() / "status";
    if (std::atoi(entry->path().filename().c_str()) > 0 && number_in(status, "Uid:") == ::getuid())
      threads += number_in(status, "Threads:").value_or(0);
  }
  return threads;
}

std::size_t stack_bytes() {
  std::size_t bytes = 0;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_getstacksize(&attributes, &bytes);
  pthread_attr_destroy(&attributes);
  return bytes;
}

}  // namespace

std::string descriptor_advice(int error) {
  if (error == EMFILE) return "raise `ulimit -n`";
  if (error == ENFILE)
    return "the whole system has too many files open, so close some, or raise the sysctl fs.file-max";
  if (error == ENOMEM || error == ENOBUFS) return memory_advice(0);
  return "check what this container or sandbox allows";
}

void fail_to_make(std::string_view what, int error) {
  fail_system("cannot make {} ({}); {}", what, errno_text(error), descriptor_advice(error));
}

std::optional<std::string> memory_limit_advice(std::uint64_t bytes, const std::string& root) try {
  constexpr std::int64_t few_mappings = 8;
  std::ifstream maps(root + "/proc/self/maps");
  const std::int64_t mappings = std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
  if (const auto most = number_in(root + "/proc/sys/vm/max_map_count"); most && *most - mappings < few_mappings)
    return fmt::format("raise the sysctl vm.max_map_count, which is {}", *most);

  std::vector<Headroom> limits;
  const auto add = [&](int resource, std::string_view use_label, char flag) {
    const auto most = soft_limit(resource);
    if (!most) return;
    const std::int64_t used = number_in(root + "/proc/self/status", use_label).value_or(0) << 10;
    limits.push_back({*most - used, fmt::format("raise `ulimit -{}`, which is {} KiB", flag, *most >> 10)});
  };
  add(RLIMIT_AS, "VmSize:", 'v');
  add(RLIMIT_DATA, "VmData:", 'd');
  constexpr std::int64_t rounding = 1 << 20;  // The kernel and the C library add guard pages and padding.
  return tightest(limits, static_cast<std::int64_t>(std::min<std::uint64_t>(bytes, INT64_MAX - rounding)) + rounding);
} catch (const std::exception&) {
  return std::nullopt;  // Memory ran out while reading the limits.
}

std::string memory_advice(std::uint64_t bytes) {
  return memory_limit_advice(bytes).value_or(
      "memory is short, so free some, or raise the job's limit (docker run --memory, Slurm's --mem)");
}

std::string thread_advice(const std::string& root) {
  if (auto advice = memory_limit_advice(stack_bytes(), root)) return *advice;
  std::vector<Headroom> limits;
  for (const std::filesystem::path& folder : cgroup_folders("pids", root + "/")) {
    const auto most = number_in(folder / "pids.max");
    if (!most) continue;
    limits.push_back(
        {*most - number_in(folder / "pids.current").value_or(0),
         fmt::format("raise the cgroup's pids.max, which is {} (docker run --pids-limit, systemd's TasksMax)", *most)});
  }
  // The kernel does not hold root to `ulimit -u`.
  if (const auto most = soft_limit(RLIMIT_NPROC); most && ::getuid() != 0)
    limits.push_back({*most - threads_of_this_user(root), fmt::format("raise `ulimit -u`, which is {}", *most)});
  const std::int64_t threads = number_in(root + "/proc/loadavg", "/").value_or(0);
  constexpr std::int64_t reserved_ids = 300;
  if (const auto most = number_in(root + "/proc/sys/kernel/threads-max"))
    limits.push_back({*most - threads, fmt::format("raise the sysctl kernel.threads-max, which is {}", *most)});
  if (const auto most = number_in(root + "/proc/sys/kernel/pid_max"))
    limits.push_back(
        {*most - reserved_ids - threads, fmt::format("raise the sysctl kernel.pid_max, which is {}", *most)});
  // Other threads may have ended since the failure. A container sees neither the groups above its own, nor its user's
  // threads outside.
  constexpr std::int64_t few_threads = 32;
  return tightest(limits, few_threads).value_or("raise `ulimit -u`, or the container's limit on processes");
}

std::uint64_t out_of_memory_kills() { return number_in("/proc/vmstat", "oom_kill ").value_or(0); }

}  // namespace rasterfeed
