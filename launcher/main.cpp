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
  const auto options = owner.receive(10'000);
  if (!options) {
    fmt::print(stderr, "a loader starts this program itself; run `rasterfeed serve`\n");
    return 2;
  }
  try {
    serve_owner(wire::decode<LaunchOptions>(options->bytes), std::move(owner));
    return 0;
  } catch (const std::exception&) {
    return 1;  // The owner has the message.
  }
}
