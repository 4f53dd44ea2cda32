#pragma once

#include <array>
#include <optional>

#include "common/ipc/side_socket.h"
#include "common/os/process.h"
#include "common/protocol/messages.h"
#include "launcher/supervise/plan.h"

namespace rasterfeed {

/// One running renderer, and what it has said.
class RendererProcess {
 public:
  RendererProcess(const RendererPlan& seat, std::uint64_t id, const std::string& folder);

  pid_t process_id() const { return process_->id(); }
  std::array<int, 2> descriptors() const { return {side_.fd(), errors_.get()}; }
  bool send(const Message& message, const std::vector<int>& descriptors = {}) const {
    return side_.send(encode_message(message), descriptors);
  }

  /// Reads what has come, and returns the lines that are meant for the user.
  std::vector<message::Notice> listen();
  bool has_gone() const { return side_.peer_closed(); }
  bool is_stopped() const { return process_->is_stopped(); }
  const std::optional<message::Fatal>& fatal() const { return fatal_; }

  /// Kills it if need be, waits, and says how it ended, with the last line that it printed.
  std::string end();

 private:
  void read_errors();

  SideSocket side_;
  Descriptor errors_;
  std::string error_tail_;
  std::optional<message::Fatal> fatal_;
  std::optional<Process> process_;
};

}  // namespace rasterfeed
