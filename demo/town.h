#pragma once

#include <cstdint>
#include <vector>

#include "common/os/files.h"
#include "demo/recording.h"

namespace rasterfeed::demo {

struct TownOptions {
  int scenes = 12;
  int frames = 248;  ///< In each scene, ten a second.
  std::uint64_t seed = 1;
};

struct Town {
  Map map;
  std::vector<Scene> scenes;
};

/// A made-up town with simulated traffic. The same options give the same town, and more scenes or frames leave the
/// earlier ones as they are.
Town make_town(const TownOptions& options = {});

/// Writes a data root that l5kit can open: `scenes/town.zarr`, `semantic_map/semantic_map.pb`, `meta.json` and
/// `config.yaml`. It replaces files of those names.
void write_town(const fs::path& data_root, const TownOptions& options = {});

}  // namespace rasterfeed::demo
