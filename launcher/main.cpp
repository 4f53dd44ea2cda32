// rasterfeed-launcher: the launcher that a consumer starts for itself.
#include <sys/prctl.h>

#include <csignal>

#include "common/os/process.h"
#include "launcher/launcher.h"

int main() {
  using namespace rasterfeed;
  // A stopped launcher could not see its trainer end. The kernel sends this signal as soon as the thread that started
  // us ends, even if the trainer goes on, so it must be one that does no harm.
  ::prctl(PR_SET_PDEATHSIG, SIGCONT);
  SideSocket owner{Descriptor(parent_socket_fd)};
  const SideSocket::Packet options = owner.receive_first("serve");
  try {
    serve_owner(wire::decode<LaunchOptions>(options.bytes), std::move(owner));
    return 0;
  } catch (const std::exception&) {
    return 1;  // The error was already sent to the owner.
  }
}
