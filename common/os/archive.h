#pragma once

#include "common/os/files.h"

namespace rasterfeed {

/// Throws if `path` is an archive, lies within one, or is absent beside an archive that has its name.
void refuse_if_archived(const fs::path& path);

}  // namespace rasterfeed
