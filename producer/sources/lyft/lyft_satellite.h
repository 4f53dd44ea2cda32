#pragma once

#include "producer/sources/store/column_writer.h"

namespace rasterfeed {

/// Decodes the satellite image, and places it by the matrices in meta.json.
void convert_lyft_satellite(const fs::path& satellite, const fs::path& meta, ColumnWriter& writer);

}  // namespace rasterfeed
