#pragma once

#include "common/os/files.h"

namespace rasterfeed {

enum class SourceKind { lyft, argoverse, waymo, logs };

/// By what lies at the path. Throws if that is no dataset, and then names one within it if there is one.
SourceKind recognise_source(const fs::path& path);

}  // namespace rasterfeed
