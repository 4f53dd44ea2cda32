// rasterfeed-prepare: finds or builds the stores of sources, for the consumer that started it.
#include <malloc.h>
#include <poll.h>
#include <sys/prctl.h>

#include <csignal>
#include <thread>

#include "common/base/aliases.h"
#include "common/ipc/side_socket.h"
#include "common/os/process.h"
#include "common/os/thread_pool.h"
#include "producer/sources/importers.h"
#include "producer/sources/store/progress.h"

using namespace rasterfeed;

namespace {

/// Tells the consumer whenever the work has advanced, and ends this process once the consumer has gone.
[[noreturn]] void report_to(const SideSocket& parent, pid_t parent_id) {
  constexpr std::chrono::seconds time_to_clean_up(5);
  std::uint64_t reported = 0;
  pollfd closing{.fd = parent.fd(), .events = POLLRDHUP, .revents = 0};
  // The socket alone is not enough, because a child that the consumer forked may keep it open.
  while (::poll(&closing, 1, 100) <= 0 && ::getppid() == parent_id) {
    // A socket is writable only while it is nearly empty. So a consumer that is suspended leaves room for the reply.
    pollfd room{.fd = parent.fd(), .events = POLLOUT, .revents = 0};
    const std::uint64_t count = progress_count();
    if (count != reported && ::poll(&room, 1, 0) > 0) parent.send(prepare_progress_packet);
    reported = count;
  }
  abandon();
  std::this_thread::sleep_for(time_to_clean_up);
  ::_exit(1);
}

PrepareRequest request_in(const SideSocket::Packet& packet) {
  if (packet.bytes != request_in_file_packet) return wire::decode<PrepareRequest>(packet.bytes);
  std::string bytes(::lseek(packet.descriptors.at(0).get(), 0, SEEK_END), '\0');
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t got =
        ::pread(packet.descriptors[0].get(), &bytes[done], bytes.size() - done, static_cast<off_t>(done));
    wire::expect(got > 0);
    done += got;
  }
  return wire::decode<PrepareRequest>(bytes);
}

PrepareReply answer(const SideSocket& parent, const SideSocket::Packet& request) try {
  static bool is_reporting = false;
  if (!is_reporting) background_thread([&parent, parent_id = ::getppid()] { report_to(parent, parent_id); }).detach();
  is_reporting = true;
  return prepare_store(request_in(request));
} catch (...) {
  const Error error = current_error();
  return {.error_kind = error.kind(), .error = with_aliases(error.what())};
}

}  // namespace

int main() {
  // If this process is stopped when its parent dies, the signal wakes it, and it cleans up and ends.
  ::prctl(PR_SET_PDEATHSIG, SIGCONT);
  // Each scenario and each part needs the same large buffers again, and fresh pages would cost a fault each.
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 128 << 20);
  SideSocket parent{Descriptor(parent_socket_fd)};
  std::optional<SideSocket::Packet> request = parent.receive_first("prepare");
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, [](int) { abandon(); });
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  const pid_t parent_id = ::getppid();
  while (!parent.peer_closed() && ::getppid() == parent_id) {
    if (request && !parent.send(wire::encode(answer(parent, *request)))) std::exit(1);
    request = parent.receive(100);
  }
  // The reporting thread still uses the socket, so this must not return.
  std::exit(0);
}
