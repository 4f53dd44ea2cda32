#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

namespace rasterfeed {

/// Names one process among those of all the machines that share a cache.
struct ProcessTag {
  static ProcessTag own();
  /// Parses the result of text().
  static std::optional<ProcessTag> parse(const std::string& text);

  std::string text() const;
  /// A form for messages: "process 412 on node7".
  std::string description() const;

  /// Whether the tagged process runs on this machine. A container counts as a machine of its own.
  bool is_on_this_machine() const;
  /// True only if the process has certainly ended, so never for a process on another machine.
  bool has_ended() const;

  auto operator<=>(const ProcessTag&) const = default;  // NOLINT(modernize-use-nullptr): a fault of clang-tidy 14.

  std::uint64_t machine = 0;  ///< A hash of the host's name, its boot and its namespace of process ids.
  pid_t id = 0;
  std::uint64_t start = 0;  ///< In clock ticks since the boot. It tells apart two processes that had the same id.
  std::string host;
};

}  // namespace rasterfeed
