#pragma once

#include <atomic>

#include "common/ipc/control_socket.h"
#include "common/ipc/launcher_folder.h"
#include "common/ipc/side_socket.h"
#include "common/os/process.h"
#include "common/protocol/launch_options.h"
#include "consumer/assemble/assembler.h"
#include "consumer/feed/reconnect_policy.h"

namespace rasterfeed {

struct LinkOptions {
  fs::path launcher;  ///< Empty: start one.
  LaunchOptions launch;
  StreamSpec spec;
};

/// The launcher has gone or gives no answer. Another may take its place.
struct LauncherLost {
  LinkLoss loss;
  std::string how;  ///< For messages, where it follows "the launcher".
};

/// The connection to one launcher, with one stream at a time. It belongs to the thread that made it. Calls throw
/// LauncherLost, or an Error that no new launcher would repair.
class LauncherLink {
 public:
  /// Starts the launcher or attaches to it. Its waits end early once `stopping` is set.
  LauncherLink(const LinkOptions& options, const std::atomic<bool>& stopping);

  /// True at first, and again when the launcher has closed the stream because a stuck renderer may write to its ring.
  bool needs_stream() const { return needs_stream_; }
  /// Makes new rings, and returns once both sockets are known to work. The calls below need an open stream.
  void open_stream(const StreamSpec& spec, Assembler& assembler);

  const std::shared_ptr<Rings>& rings() const { return rings_; }
  const fs::path& folder() const { return folder_path_; }
  StreamId stream() const { return stream_; }
  std::size_t wanted_samples() const { return std::size_t{welcome_.concurrent_jobs} * welcome_.job_samples; }

  void show_gauges(int memory) const { peer_.side.send(encode_message(message::Gauges{}), {memory}); }
  void send(const Message& message) { control_->send(message); }
  /// Sleeps until something comes or `wake_fd` is readable. While `expecting`, it checks that the launcher answers.
  std::vector<Message> wait(int wake_fd, bool expecting);

 private:
  /// The side socket, and the process if it is ours. It is a separate member, so that a failed start is cleaned up too.
  struct Peer {
    ~Peer();
    SideSocket side;
    std::optional<Process> process;
    fs::path folder;
  };

  template <typename Wanted>
  Wanted await();
  void connect_control();
  std::optional<Message> read_side(int timeout_ms);
  void count_silent_second();
  void throw_if_stopping() const;

  Peer peer_;
  const std::atomic<bool>& stopping_;
  int timeout_s_;
  int silent_seconds_ = 0;
  message::Welcome welcome_;
  bool needs_stream_ = true;
  StreamId stream_ = 0;
  std::shared_ptr<Rings> rings_;
  fs::path folder_path_;
  std::optional<LauncherFolder> folder_;
  std::optional<ControlSocket> control_;
};

}  // namespace rasterfeed
