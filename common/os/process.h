#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "common/os/descriptor.h"

namespace rasterfeed {

/// The descriptor on which a helper program finds the socket to the process that started it.
inline constexpr int parent_socket_fd = 3;

struct SpawnOptions {
  std::vector<std::string> arguments = {};
  std::vector<std::string> environment = {};  ///< NAME=value, over this process's own.
  int parent_socket = -1;
  int error_output = -1;  ///< Default: this process's standard error.
};

/// How a child ended.
struct ProcessExit {
  enum class Kind {
    exited,
    signalled,
    unknown,  ///< The host program reaps its children itself.
    stuck,    ///< The child got SIGKILL, but is blocked in a driver or a file system.
  };
  Kind kind = Kind::unknown;
  int code = 0;  ///< The exit status, or the signal.

  /// What follows the process's name in a message: "was killed by signal 9 (Killed)".
  std::string text() const;
};

/// A child that inherits no other descriptor. It has its own session, so Ctrl-C reaches only the process that the
/// user started, which ends its children in order. Destruction calls end().
class Process {
 public:
  Process(const std::filesystem::path& program, const SpawnOptions& options);
  Process(Process&& other) noexcept : id_(other.id_), exit_(std::exchange(other.exit_, ProcessExit{})) {}
  Process& operator=(Process&&) = delete;
  ~Process() { end(); }

  pid_t id() const { return id_; }
  bool is_stopped() const;
  /// Does nothing once the child has been reaped, since its id may then be another process's.
  void send_signal(int signal) const;

  /// Reaps the child if it has ended, and never waits.
  bool has_ended();
  /// Known once has_ended() is true, or end() has returned.
  const std::optional<ProcessExit>& exit() const { return exit_; }

  /// Gives the child `grace_ms` to exit, kills it, and returns exit()'s text. If the child is still there `kill_ms`
  /// later, it counts as stuck and is left behind.
  std::string end(int grace_ms = 0, int kill_ms = 10'000);

 private:
  bool is_reaped() const { return exit_ && exit_->kind != ProcessExit::Kind::stuck; }
  bool ends_within(int timeout_ms);

  pid_t id_ = -1;
  std::optional<ProcessExit> exit_;
};

/// One of rasterfeed's helper programs, found beside the library or program that this code is part of.
std::filesystem::path helper_program(const std::string& name);

/// A descriptor that becomes readable when the process ends. Empty where the kernel has none.
Descriptor watch_process(pid_t id);

}  // namespace rasterfeed
