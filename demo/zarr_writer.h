#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "common/os/files.h"
#include "demo/recording.h"

namespace rasterfeed::demo {

struct ZarrOptions {
  std::size_t chunk_rows = 0;      ///< 0 gives Lyft's: 20,000 agents, and 10,000 rows of every other array.
  std::string compressor = "lz4";  ///< "none", or one of blosc's.
};

/// Writes the scenes in Lyft's zarr v2 layout. It replaces a recording at `zarr`, and removes that one's masks.
void write_zarr(const fs::path& zarr, std::span<const Scene> scenes, const ZarrOptions& options = {});

/// Stores l5kit's mask for a threshold such as "0.5": for each agent row, its usable past and future frames.
void write_agents_mask(const fs::path& zarr, std::string_view threshold,
                       std::span<const std::array<std::uint32_t, 2>> mask);

}  // namespace rasterfeed::demo
