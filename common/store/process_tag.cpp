#include "common/store/process_tag.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

#include "common/base/fail.h"
#include "common/store/columns.h"

namespace rasterfeed {
namespace {

constexpr std::size_t most_host_bytes = 64;

std::string first_line_of(const std::string& file) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return line;
}

struct ProcessStatus {
  bool is_zombie;
  std::uint64_t start;
};

/// Nothing if /proc does not show the process.
std::optional<ProcessStatus> status_of_process(pid_t id) {
  constexpr std::size_t start_field = 19;  // Counted from the state, which follows the program's name.
  const std::string line = first_line_of(fmt::format("/proc/{}/stat", id));
  std::istringstream after_name(line.substr(line.rfind(')') + 1));
  const std::vector<std::string> fields(std::istream_iterator<std::string>(after_name), {});
  if (fields.size() <= start_field) return std::nullopt;
  return ProcessStatus{fields[0] == "Z", std::stoull(fields[start_field])};
}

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

std::uint64_t this_machine() {
  std::error_code ignored;
  const std::string facts = fmt::format("{} {} {}", host_name(), first_line_of("/proc/sys/kernel/random/boot_id"),
                                        fs::read_symlink("/proc/self/ns/pid", ignored).string());
  return hash_bytes(facts.data(), facts.size());
}

}  // namespace

ProcessTag ProcessTag::own() {
  const std::optional<ProcessStatus> status = status_of_process(::getpid());
  return {this_machine(), ::getpid(), status ? status->start : 0, host_name()};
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

bool ProcessTag::is_on_this_machine() const { return machine == this_machine(); }

bool ProcessTag::has_ended() const {
  if (!is_on_this_machine()) return false;
  if (::kill(id, 0) != 0 && errno == ESRCH) return true;
  const std::optional<ProcessStatus> status = status_of_process(id);
  return status && (status->is_zombie || (start != 0 && status->start != start));
}

}  // namespace rasterfeed
