#pragma once

#include "producer/sources/store/column_writer.h"

namespace rasterfeed {

/// Takes the lanes and crosswalks of semantic_map.pb into world coordinates, by the matrix in meta.json.
void convert_lyft_map(const fs::path& map_file, const fs::path& meta, ColumnWriter& writer);

/// The same for `Features`: every lane and traffic control, with its raw points.
void convert_lyft_features(const fs::path& map_file, const fs::path& meta, ColumnWriter& writer);

/// Decodes the satellite image, and places it by the matrices in meta.json.
void convert_lyft_satellite(const fs::path& satellite, const fs::path& meta, ColumnWriter& writer);

}  // namespace rasterfeed
