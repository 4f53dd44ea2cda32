#pragma once

#include <array>
#include <optional>

#include "common/ipc/side_socket.h"
#include "common/os/process.h"
#include "common/protocol/messages.h"
#include "launcher/supervise/plan.h"

namespace rasterfeed {

/// One renderer's process, and what it has said on its side socket and its standard error.
class RendererProcess {
 public:
  RendererProcess(const RendererPlan& plan, std::uint64_t id, const std::string& folder);

  const RendererPlan& plan() const { return plan_; }
  Process& process() { return *process_; }
  const Process& process() const { return *process_; }
  /// The descriptors that listen() reads. A closed one is -1.
  std::array<int, 2> descriptors() const { return {has_hung_up() ? -1 : side_.fd(), errors_.get()}; }
  bool send(const Message& message, const std::vector<int>& descriptors = {}) const {
    return side_.send(encode_message(message), descriptors);
  }

  /// Reads what has come, and returns the lines that are meant for the user.
  std::vector<message::Notice> listen();
  bool has_hung_up() const { return side_.peer_closed(); }
  const std::optional<message::Fatal>& fatal() const { return fatal_; }

  /// Kills a renderer that uses no GPU. One that does is asked to finish its jobs and exit, because under MPS a client
  /// that is killed with work in flight can harm the others. It does not wait.
  void ask_to_end() const;

  /// For a process that has ended: how it ended, and the last line that it printed.
  std::string describe_exit() const;
  /// The limit on memory that probably ended it, if there is one.
  std::optional<std::string> memory_advice() const;

 private:
  void read_errors();

  RendererPlan plan_;
  std::uint64_t earlier_memory_kills_;
  SideSocket side_;
  Descriptor errors_;
  std::string error_tail_;
  std::optional<message::Fatal> fatal_;
  std::optional<Process> process_;
};

}  // namespace rasterfeed
