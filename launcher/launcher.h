#pragma once

#include "common/ipc/side_socket.h"
#include "common/os/files.h"
#include "common/protocol/launch_options.h"

namespace rasterfeed {

/// Serves the trainers that attach at `folder`, until SIGINT, SIGTERM or SIGHUP. Throws if it cannot.
void serve(const LaunchOptions& options, const fs::path& folder);

/// Serves the one consumer that started this process, until that consumer ends. Errors are sent to it.
void serve_owner(const LaunchOptions& options, SideSocket owner);

}  // namespace rasterfeed
