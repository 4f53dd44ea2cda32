#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/os/descriptor.h"

namespace rasterfeed {

/// A Unix packet socket. It does what ZeroMQ cannot: pass descriptors, and close when its peer dies.
class SideSocket {
 public:
  static constexpr std::size_t most_bytes = 1 << 16;
  static constexpr std::size_t most_descriptors = 2;

  struct Packet {
    std::string bytes;
    std::vector<Descriptor> descriptors;
  };

  SideSocket() = default;
  explicit SideSocket(Descriptor socket) : socket_(std::move(socket)) {}

  static std::pair<SideSocket, SideSocket> pair();
  static SideSocket listen(const std::string& path);
  static std::optional<SideSocket> connect(const std::string& path);
  std::optional<SideSocket> accept() const;

  int fd() const { return socket_.get(); }
  pid_t peer_process() const;
  bool peer_is_same_user() const;

  /// Never blocks. False if the peer is gone, or has stopped reading.
  bool send(std::string_view bytes, const std::vector<int>& descriptors = {}) const;

  /// The next packet, or nothing after `timeout_ms`, a signal or the peer's closing.
  std::optional<Packet> receive(int timeout_ms = 0);
  /// Receives a helper program's first packet. If a user started the helper by hand, it suggests `command` and exits.
  Packet receive_first(std::string_view command);
  bool peer_closed() const { return peer_closed_; }

  /// The peer sees the close even while a forked child holds a copy of the descriptor.
  void hang_up() const;

 private:
  Descriptor socket_;
  bool peer_closed_ = false;
};

}  // namespace rasterfeed
