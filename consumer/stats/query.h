#pragma once

#include <optional>

#include "common/os/files.h"
#include "common/protocol/report.h"

namespace rasterfeed {

/// Returns nullopt if no launcher runs at `folder`, or it stays silent for two seconds. Throws if it refuses.
std::optional<Report> query_launcher(const fs::path& folder);

/// The folders of this user's launchers, wherever they lie. Unless `ancestor` is 0, only of that process and those
/// that it started, however indirectly.
std::vector<fs::path> find_launchers(pid_t ancestor);

}  // namespace rasterfeed
