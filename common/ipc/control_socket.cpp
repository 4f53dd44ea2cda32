#include "common/ipc/control_socket.h"

#include <zmq.hpp>

#include "common/base/fail.h"
#include "common/base/shortage.h"
#include "common/os/resources.h"

namespace rasterfeed {
namespace {

constexpr std::int64_t most_message_bytes = 32 << 20;

/// ZeroMQ keeps routing ids that start with a zero byte for itself.
std::string routing_id(std::uint64_t peer) { return "p" + wire::encode(peer); }

/// ZeroMQ aborts the process where it cannot get a descriptor or a thread.
void require_room_for_zmq() {
  require_descriptors(ControlSocket::descriptors);
  require_threads(2);
}

template <typename Call>
auto retry_on_signal(const Call& call) {
  while (true) {
    try {
      return call();
    } catch (const zmq::error_t& error) {
      if (error.num() != EINTR) throw;
    }
  }
}

}  // namespace

struct ControlSocket::Zmq {
  explicit Zmq(zmq::socket_type type) : socket(context, type), routes(type == zmq::socket_type::router) {
    socket.set(zmq::sockopt::linger, 0);
    // Slots and the prefetch depth bound the queues; a high-water mark would drop or block.
    socket.set(zmq::sockopt::sndhwm, 0);
    socket.set(zmq::sockopt::rcvhwm, 0);
    socket.set(zmq::sockopt::maxmsgsize, most_message_bytes);
  }

  void send(const std::string& bytes, zmq::send_flags flags) {
    retry_on_signal([&] { return socket.send(zmq::buffer(bytes), flags | zmq::send_flags::dontwait); });
  }

  bool receive(zmq::message_t& frame) {
    return retry_on_signal([&] { return socket.recv(frame, zmq::recv_flags::dontwait); }).has_value();
  }

  zmq::context_t context;  // One per socket, because a shared context would not survive the user's fork.
  zmq::socket_t socket;
  bool routes;
};

ControlSocket::ControlSocket(std::unique_ptr<Zmq> zmq) : zmq_(std::move(zmq)) {}
ControlSocket::ControlSocket(ControlSocket&&) noexcept = default;
ControlSocket::~ControlSocket() = default;

ControlSocket ControlSocket::bind(const std::string& path) try {
  require_room_for_zmq();
  auto zmq = std::make_unique<Zmq>(zmq::socket_type::router);
  zmq->socket.set(zmq::sockopt::router_mandatory, true);
  ControlSocket control(std::move(zmq));
  control.bind_also(path);
  return control;
} catch (const zmq::error_t& error) {
  fail_to_make("a socket", error.num());
}

void ControlSocket::bind_also(const std::string& path) try {
  zmq_->socket.bind("ipc://" + path);
} catch (const zmq::error_t& error) {
  fail_system("cannot bind the launcher's socket ({}); put its folder on a local disk", error.what());
}

ControlSocket ControlSocket::connect(const std::string& path, std::uint64_t self) try {
  require_room_for_zmq();
  auto zmq = std::make_unique<Zmq>(zmq::socket_type::dealer);
  zmq->socket.set(zmq::sockopt::routing_id, routing_id(self));
  zmq->socket.connect("ipc://" + path);
  return ControlSocket(std::move(zmq));
} catch (const zmq::error_t& error) {
  fail_to_make("a socket", error.num());
}

void ControlSocket::send(const Message& message) { zmq_->send(encode_message(message), zmq::send_flags::none); }

bool ControlSocket::send_to(std::uint64_t peer, const Message& message) {
  try {
    zmq_->send(routing_id(peer), zmq::send_flags::sndmore);
    send(message);
    return true;
  } catch (const zmq::error_t& error) {
    if (error.num() != EHOSTUNREACH) throw;
    return false;
  }
}

std::optional<ControlSocket::Packet> ControlSocket::receive() {
  zmq::message_t frame;
  if (!zmq_->receive(frame)) return std::nullopt;
  Packet packet;
  if (zmq_->routes && frame.size() == routing_id(0).size()) {
    packet.peer = wire::decode<std::uint64_t>(frame.to_string_view().substr(1));
  }
  while (frame.more() && zmq_->receive(frame)) {
  }
  packet.bytes = frame.to_string();
  return packet;
}

std::vector<int> ControlSocket::wait(std::span<const int> descriptors, int timeout_ms) {
  std::vector<zmq::pollitem_t> items{{zmq_->socket.handle(), 0, ZMQ_POLLIN, 0}};
  for (const int descriptor : descriptors) {
    if (descriptor >= 0) items.push_back({nullptr, descriptor, ZMQ_POLLIN, 0});
  }
  try {
    zmq::poll(items, std::chrono::milliseconds(timeout_ms));
  } catch (const zmq::error_t& error) {
    if (error.num() != EINTR) throw;
  }
  std::vector<int> readable;
  for (const zmq::pollitem_t& item : items) {
    if (item.socket == nullptr && item.revents != 0) readable.push_back(item.fd);
  }
  return readable;
}

}  // namespace rasterfeed
