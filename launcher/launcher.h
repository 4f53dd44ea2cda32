#pragma once

#include "common/feed/launch_options.h"
#include "common/feed/side_socket.h"
#include "common/os/files.h"

namespace rasterfeed {

/// Serves the trainers that attach at `folder`, until SIGINT, SIGTERM or SIGHUP. Throws if it cannot.
void serve(const LaunchOptions& options, const fs::path& folder);

/// Serves the one consumer that started this process, until that one goes. Errors go to it.
void serve_owner(const LaunchOptions& options, SideSocket owner);

}  // namespace rasterfeed
