#pragma once

#include "producer/sources/store/column_writer.h"

namespace rasterfeed {

inline constexpr std::array<const char*, 4> lyft_tables = {"scenes", "frames", "agents", "traffic_light_faces"};

/// Refuses, with the likely cause, a path that is not a Lyft zarr.
void require_lyft_zarr(const fs::path& zarr);

/// Checks the tables' types, which takes no time.
void require_lyft_types(const fs::path& zarr);

/// Checks the tables' types and that every chunk is there, without reading one. Returns the number of scenes.
std::uint64_t inspect_lyft_zarr(const fs::path& zarr);

void convert_lyft_scenes(const fs::path& zarr, ColumnWriter& writer);

}  // namespace rasterfeed
