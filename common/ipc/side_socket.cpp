#include "common/ipc/side_socket.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdlib>
#include <cstring>

#include "common/base/fail.h"
#include "common/base/shortage.h"
#include "common/os/resources.h"

namespace rasterfeed {
namespace {

constexpr int socket_type = SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK;

struct Control {
  alignas(cmsghdr) char bytes[CMSG_SPACE(SideSocket::most_descriptors * sizeof(int))] = {};
};

Descriptor new_socket() {
  reserve_standard_streams();
  Descriptor socket(::socket(AF_UNIX, socket_type, 0));
  if (!socket) fail_to_make("a socket");
  return socket;
}

sockaddr_un address_of(const std::string& path) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

ucred peer_of(int socket) {
  ucred peer{.pid = -1, .uid = static_cast<uid_t>(-1), .gid = 0};
  socklen_t size = sizeof peer;
  ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

}  // namespace

std::pair<SideSocket, SideSocket> SideSocket::pair() {
  reserve_standard_streams();
  int ends[2];
  if (::socketpair(AF_UNIX, socket_type, 0, ends) != 0) fail_to_make("a socket");
  return {SideSocket(Descriptor(ends[0])), SideSocket(Descriptor(ends[1]))};
}

SideSocket SideSocket::listen(const std::string& path) {
  Descriptor socket = new_socket();
  const sockaddr_un address = address_of(path);
  if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    fail_system("cannot listen on a Unix socket ({}); put the launcher's folder on a local disk", errno_text());
  }
  return SideSocket(std::move(socket));
}

std::optional<SideSocket> SideSocket::connect(const std::string& path) {
  Descriptor socket = new_socket();
  const sockaddr_un address = address_of(path);
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return std::nullopt;
  return SideSocket(std::move(socket));
}

std::optional<SideSocket> SideSocket::accept() const {
  Descriptor socket(::accept4(fd(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket) return std::nullopt;
  return SideSocket(std::move(socket));
}

pid_t SideSocket::peer_process() const { return peer_of(fd()).pid; }

bool SideSocket::peer_is_same_user() const { return peer_of(fd()).uid == ::geteuid(); }

bool SideSocket::send(std::string_view bytes, const std::vector<int>& descriptors) const {
  iovec data{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr header{};
  header.msg_iov = &data;
  header.msg_iovlen = 1;
  Control control;
  if (descriptors.size() > most_descriptors) fail(ErrorKind::internal, "too many descriptors for one packet");
  if (const std::size_t size = descriptors.size() * sizeof(int); size > 0) {
    header.msg_control = control.bytes;
    header.msg_controllen = CMSG_SPACE(size);
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(size);
    std::memcpy(CMSG_DATA(rights), descriptors.data(), size);
  }
  return ::sendmsg(fd(), &header, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
}

std::optional<SideSocket::Packet> SideSocket::receive(int timeout_ms) {
  pollfd wait{.fd = fd(), .events = POLLIN, .revents = 0};
  if (::poll(&wait, 1, timeout_ms) <= 0) return std::nullopt;
  Packet packet{std::string(most_bytes, '\0'), {}};
  iovec data{packet.bytes.data(), packet.bytes.size()};
  Control control;
  msghdr header{};
  header.msg_iov = &data;
  header.msg_iovlen = 1;
  header.msg_control = control.bytes;
  header.msg_controllen = sizeof control.bytes;
  ssize_t size = ::recvmsg(fd(), &header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
  // A peer that closes with unread input causes one reset. The packets that it sent can be read after that.
  if (size < 0 && errno == ECONNRESET) size = ::recvmsg(fd(), &header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
  if (size <= 0) {
    peer_closed_ = size == 0 || (errno != EAGAIN && errno != EINTR);
    return std::nullopt;
  }
  packet.bytes.resize(size);
  for (cmsghdr* rights = CMSG_FIRSTHDR(&header); rights != nullptr; rights = CMSG_NXTHDR(&header, rights)) {
    if (rights->cmsg_level != SOL_SOCKET || rights->cmsg_type != SCM_RIGHTS) continue;
    for (std::size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
      int descriptor = -1;
      std::memcpy(&descriptor, CMSG_DATA(rights) + at, sizeof descriptor);
      packet.descriptors.emplace_back(descriptor);
    }
  }
  return packet;
}

SideSocket::Packet SideSocket::receive_first(std::string_view command) {
  if (std::optional<Packet> packet = receive(10'000)) return std::move(*packet);
  fmt::print(stderr, "rasterfeed starts this program itself; run `rasterfeed {}`\n", command);
  std::exit(2);
}

void SideSocket::hang_up() const { ::shutdown(fd(), SHUT_RDWR); }

}  // namespace rasterfeed
