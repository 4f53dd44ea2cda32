// rasterfeed-launcher: the launcher that a consumer starts for itself.
#include "common/os/process.h"
#include "launcher/launcher.h"

int main() {
  using namespace rasterfeed;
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
