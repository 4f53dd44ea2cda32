// rasterfeed-prepare: builds one store for the consumer that started it.
#include <poll.h>

#include <csignal>
#include <thread>

#include "common/ipc/side_socket.h"
#include "common/os/process.h"
#include "producer/sources/store/progress.h"
#include "producer/sources/store_cache.h"

using namespace rasterfeed;

int main() {
  SideSocket parent{Descriptor(parent_socket_fd)};
  const auto request = parent.receive(10'000);
  if (!request) {
    fmt::print(stderr, "rasterfeed starts this program itself; run `rasterfeed prepare`\n");
    return 2;
  }
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, [](int) { abandon(); });
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  std::thread([] {
    pollfd closing{.fd = parent_socket_fd, .events = POLLIN, .revents = 0};
    ::poll(&closing, 1, -1);
    abandon();
  }).detach();

  PrepareReply reply;
  try {
    reply = prepare_store(wire::decode<PrepareRequest>(request->bytes));
  } catch (...) {
    const Error error = current_error();
    reply = {.error_kind = error.kind(), .error = error.what()};
  }
  return parent.send(wire::encode(reply)) ? 0 : 1;
}
