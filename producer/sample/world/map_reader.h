#pragma once

#include <mutex>
#include <unordered_map>

#include "common/protocol/stream_spec.h"
#include "producer/sample/world/arrays.h"

// A small map is checked each time that it is read. A large one, or a store's only one, is checked once and then cached
// with its grid.
namespace rasterfeed {

/// A store's drawn maps. All sources that have the same maps can share one. Any thread may read.
class MapReader {
 public:
  /// A map without a stored grid gets one that is quickest for searches which reach no farther than `usual_reach`.
  explicit MapReader(const SourceSpec& source, double usual_reach = 0);

  MapArrays read(std::uint64_t map) const;

 private:
  struct LargeMap {
    MapArrays arrays;
    BuiltGrid grid;  ///< Only if the store has none.
  };
  MapArrays arrays_of(std::uint64_t map) const;

  Maps maps_;
  double usual_reach_;
  std::optional<Grids> grids_;
  mutable std::mutex mutex_;
  mutable std::unordered_map<std::uint64_t, LargeMap> large_;
};

/// Like MapReader, for a store's features.
class FeatureReader {
 public:
  explicit FeatureReader(const SourceSpec& source) : features_(source.features_folder) {}

  FeatureMap read_for(std::uint64_t scene) const;

 private:
  FeatureMap arrays_of(std::uint64_t map) const;

  Features features_;
  mutable std::mutex mutex_;
  mutable std::unordered_map<std::uint64_t, FeatureMap> large_;
};

}  // namespace rasterfeed
