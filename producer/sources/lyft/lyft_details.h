#pragma once

#include "common/store/store.h"
#include "producer/sources/store/column_writer.h"

namespace rasterfeed {

/// Writes `Details` for a zarr whose scenes are stored: its agents' velocities, and the status of every light face.
void convert_lyft_details(const fs::path& zarr, const Scenes& scenes, ColumnWriter& writer);

}  // namespace rasterfeed
