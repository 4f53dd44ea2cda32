#pragma once

#include "producer/sources/store/column_writer.h"

namespace rasterfeed {

/// Takes the lanes and crosswalks of semantic_map.pb into world coordinates, by the matrix in meta.json.
void convert_lyft_map(const fs::path& map, const fs::path& meta, ColumnWriter& writer);

}  // namespace rasterfeed
