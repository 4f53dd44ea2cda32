#pragma once

#include "producer/sources/cache/source_files.h"
#include "producer/sources/scenario/scenario.h"
#include "producer/sources/store/store_rows.h"

namespace rasterfeed {

/// How scenarios become rows.
struct Conversion {
  /// Whether the rows of `Features` and `Details` are wanted too.
  bool lossless = false;
  /// Whether any number of scenes may lie on one map. It is then drawn in the same way whichever of its lanes have
  /// lights in a scene, and is stored with its grid.
  bool shares_maps = false;
};

/// A scenario's map in the store's columns.
struct ScenarioMap {
  ScenarioMap() = default;
  /// Unless the conversion shares maps, only the lanes of `lights` can be lit. An input error names the feature.
  ScenarioMap(std::vector<MapFeature> source, std::span<const ScenarioLight> lights, Conversion conversion);

  /// Scenes light a lane by a face's id, which is this multiple of 4 plus the colour. Nullopt if the lane is not drawn.
  std::optional<std::uint64_t> first_face_of(const std::string& lane) const;

  MapRows drawn;
  FeatureRows features;
  Hash128 drawn_hash, features_hash;
  /// The names of the lanes that had a boundary reversed. They are not stored, and the caller warns of them.
  std::vector<std::string> turned_lanes;
  std::vector<RecordedFeature> recorded;  ///< Of the same lanes.

 private:
  std::unordered_map<std::string, std::uint64_t> lane_shapes_;  ///< Each drawn lane's number among the shapes, by id.
};

}  // namespace rasterfeed
