#pragma once

#include <unordered_map>

#include "consumer/dataset/dataset_impl.h"
#include "consumer/live/frame_needs.h"
#include "producer/sample/world/world.h"
#include "producer/sources/store/feature_rows.h"
#include "rasterfeed/live.h"

namespace rasterfeed {

/// The number in `dataset.sources` of the one that LiveOptions::source means.
std::uint32_t live_source(const Dataset::Impl& dataset, std::int64_t source);

/// The map that live frames are drawn on, and the conventions of the source that it comes from.
class LiveMap {
 public:
  LiveMap(const Dataset& dataset, const LiveOptions& options);
  explicit LiveMap(std::vector<MapFeature> features);
  LiveMap(const LiveMap&) = delete;

  /// A scene without frames: its name and its conventions.
  const SceneArrays& scene() const { return scene_; }
  const MapArrays& arrays() const { return arrays_; }
  const SatelliteImage* satellite() const { return satellite_; }
  /// Empty for a map of the caller's own.
  const std::optional<TrainingData>& training_data() const { return training_data_; }

  /// The face that a light turns on, if any. Throws if the map has no such lane.
  std::optional<std::uint64_t> face_of(const LiveLight& light) const;
  bool has_lane(std::uint64_t key) const { return lanes_.contains(key); }
  /// The number by which the map's features know an id.
  static std::uint64_t key_of(std::string_view id) { return hash_bytes(id.data(), id.size()); }

 private:
  /// A list of faces for each shape, or for each feature.
  struct Faces {
    void add(std::optional<std::uint32_t> lane);

    std::vector<std::uint64_t> starts = {0};
    std::vector<std::uint64_t> ids;
    std::vector<FaceColour> colours;
  };
  void index_lanes();
  void let_every_lane_have_a_light();

  std::shared_ptr<const void> owner_;  ///< Owns what the next three members point to.
  SceneArrays scene_;
  MapArrays arrays_;
  const SatelliteImage* satellite_ = nullptr;
  std::optional<TrainingData> training_data_;

  Faces shape_faces_, feature_faces_;
  std::unordered_map<std::uint64_t, std::uint32_t> lanes_;  ///< Features, by their keys.
};

std::vector<MapFeature> features_of(std::span<const MapElement> elements);

}  // namespace rasterfeed
