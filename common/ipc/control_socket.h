#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/protocol/messages.h"

namespace rasterfeed {

/// The ZeroMQ socket that carries jobs and slots. Only the thread that made it may use it.
class ControlSocket {
 public:
  /// The descriptors that one end takes. The launcher's takes one more for each peer.
  static constexpr int descriptors = 8;

  struct Packet {
    std::uint64_t peer = 0;  ///< Set only at the launcher's end.
    std::string bytes;
  };

  /// The launcher's end.
  static ControlSocket bind(const std::string& path);
  /// A renderer's or a consumer's end. The launcher gave it the number `self`. ZeroMQ connects in the background, and
  /// tries for ever without an error, so only an answer shows that it has worked.
  static ControlSocket connect(const std::string& path, std::uint64_t self);

  ControlSocket(ControlSocket&&) noexcept;
  ~ControlSocket();

  /// Lets peers reach the launcher's end at one more path.
  void bind_also(const std::string& path);

  void send(const Message& message);
  /// False if the peer is not connected.
  bool send_to(std::uint64_t peer, const Message& message);
  std::optional<Packet> receive();

  /// Sleeps until a message or one of `descriptors` can be read, a signal comes, or `timeout_ms` (-1: never) passes.
  /// Returns the descriptors that can be read.
  std::vector<int> wait(std::span<const int> descriptors, int timeout_ms);

 private:
  struct Zmq;
  explicit ControlSocket(std::unique_ptr<Zmq> zmq);
  std::unique_ptr<Zmq> zmq_;
};

}  // namespace rasterfeed
