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

/// A child that inherits no other descriptor. It has its own session, so Ctrl-C reaches only the process that the
/// user started, which ends its children in order. Destruction kills the child and waits for it.
class Process {
 public:
  Process(const std::filesystem::path& program, const SpawnOptions& options);
  Process(Process&& other) noexcept : id_(other.id_), ending_(std::exchange(other.ending_, "moved")) {}
  Process& operator=(Process&&) = delete;
  ~Process() { end(); }

  pid_t id() const { return id_; }
  bool is_stopped() const;

  /// Gives the child `grace_ms` to exit, kills it, and says how it ended: "was killed by signal 9".
  std::string end(int grace_ms = 0);

 private:
  bool reap(int flags);

  pid_t id_ = -1;
  std::optional<std::string> ending_;
};

/// One of rasterfeed's helper programs, found beside the library or program that this code is part of.
std::filesystem::path helper_program(const std::string& name);

/// A descriptor that becomes readable when the process ends. Empty where the kernel has none.
Descriptor watch_process(pid_t id);

}  // namespace rasterfeed
