#include "common/store/process_tag.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <sstream>

#include "common/base/fail.h"
#include "common/os/ancestors.h"
#include "common/store/columns.h"

namespace rasterfeed {
namespace {

constexpr std::size_t most_host_bytes = 64;

/// Slurm's name for the node comes first, because a container there may have a host name that means nothing to users.
std::string host_name() {
  std::array<char, most_host_bytes + 1> own{};
  ::gethostname(own.data(), most_host_bytes);
  const char* node = std::getenv("SLURMD_NODENAME");
  std::string name = std::string(node != nullptr ? node : own.data()).substr(0, most_host_bytes);
  const auto is_unsafe = [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; };
  std::ranges::replace_if(name, is_unsafe, '_');
  return name.empty() ? "unnamed" : name;
}

std::uint64_t machine_named(const std::string& host) {
  std::error_code ignored;
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  const std::string facts =
      fmt::format("{} {} {}", host, boot, fs::read_symlink("/proc/self/ns/pid", ignored).string());
  return hash_bytes(facts.data(), facts.size());
}

}  // namespace

ProcessTag ProcessTag::own() {
  // Each lease and claim asks for this, and an import or a list has thousands of them.
  static thread_local ProcessTag known;
  const pid_t id = ::getpid();
  if (std::string host = host_name(); known.id != id || known.host != host) {
    known = {machine_named(host), id, status_of(id).start_ticks, std::move(host)};
  }
  return known;
}

std::optional<ProcessTag> ProcessTag::parse(const std::string& text) {
  ProcessTag tag;
  char dash = 0;
  std::istringstream fields(text);
  fields >> std::hex >> tag.machine >> dash >> std::dec >> tag.id >> dash >> tag.start >> dash >> tag.host;
  return fields && tag.id > 0 && tag.text() == text ? std::optional(tag) : std::nullopt;
}

std::string ProcessTag::text() const { return fmt::format("{:016x}-{}-{}-{}", machine, id, start, host); }

std::string ProcessTag::description() const { return fmt::format("process {} on {}", id, one_line(host)); }

bool ProcessTag::is_on_this_machine() const { return machine == own().machine; }

bool ProcessTag::has_ended() const {
  if (!is_on_this_machine() || *this == own()) return false;
  if (::kill(id, 0) != 0 && errno == ESRCH) return true;
  const ProcessStatus status = status_of(id);
  return status.id != 0 && (status.is_zombie || (start != 0 && status.start_ticks != start));
}

}  // namespace rasterfeed
