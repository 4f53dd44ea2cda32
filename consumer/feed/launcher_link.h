#pragma once

#include <atomic>

#include "common/ipc/control_socket.h"
#include "common/ipc/launcher_folder.h"
#include "common/ipc/side_socket.h"
#include "common/os/process.h"
#include "common/protocol/launch_options.h"
#include "consumer/assemble/assembler.h"

namespace rasterfeed {

struct LinkOptions {
  fs::path launcher;  ///< Empty: start one.
  LaunchOptions launch;
  StreamSpec spec;
};

/// The launcher has gone or gives no answer. Another may take its place.
struct LauncherLost {
  std::string how;
};

/// One stream at one launcher. It belongs to the thread that made it. Calls throw LauncherLost, or an Error that no
/// new launcher would mend.
class LauncherLink {
 public:
  LauncherLink(const LinkOptions& options, Assembler& assembler, const std::atomic<bool>& stopping);

  const std::shared_ptr<Rings>& rings() const { return rings_; }
  const fs::path& folder() const { return folder_->path(); }
  StreamId stream() const { return stream_; }
  std::size_t wanted_samples() const { return std::size_t{welcome_.concurrent_jobs} * welcome_.job_samples; }

  void show_gauges(int memory) const { peer_.side.send(encode_message(message::Gauges{}), {memory}); }
  void send(const Message& message) { control_->send(message); }
  /// Sleeps until something comes or `wake_fd` is readable. While `expecting`, it checks that the launcher answers.
  std::vector<Message> wait(int wake_fd, bool expecting);

 private:
  /// The side socket, and the process if it is ours. A member of its own, so that a failed start is cleaned up too.
  struct Peer {
    ~Peer();
    SideSocket side;
    std::optional<Process> process;
    fs::path folder;
  };

  template <typename Wanted>
  Wanted await(const std::atomic<bool>& stopping);
  std::optional<Message> read_side(int timeout_ms);
  void count_silent_second();

  Peer peer_;
  int timeout_s_;
  int silent_seconds_ = 0;
  message::Welcome welcome_;
  StreamId stream_ = 0;
  std::shared_ptr<Rings> rings_;
  std::optional<LauncherFolder> folder_;
  std::optional<ControlSocket> control_;
};

}  // namespace rasterfeed
