#pragma once

#include "common/os/files.h"
#include "demo/recording.h"

namespace rasterfeed::demo {

/// Writes `semantic_map/semantic_map.pb` and `meta.json` under `data_root`. The format holds whole centimetres, so a
/// point comes back up to 9 mm from where it was.
void write_map(const fs::path& data_root, const Map& map);

}  // namespace rasterfeed::demo
