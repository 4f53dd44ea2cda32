#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "producer/sample/route/measured_line.h"
#include "producer/sample/world/feature_map.h"

namespace rasterfeed::routing {

struct Lane {
  /// As in a junction, and unlike a long bend.
  bool is_turn() const { return turn > 0.3 && line.length() < 60; }

  std::uint32_t row;  ///< In the FeatureMap.
  MeasuredLine line;  ///< Its centre line, with at least two corners.
  double half_width;
  double turn;  ///< 0 if it ends in the direction that it began with, 1 after a right angle, and 2 after a U-turn.
  bool is_for_bikes;
};

/// The lanes of one map at a time, with what any source's map can tell of them. A lane is worked out when it is first
/// asked for, so a city's map costs no more than a junction's.
class LaneGraph {
 public:
  /// Earlier lanes and successors stay valid while the map stays the same.
  void use(const FeatureMap& map);
  const FeatureMap& map() const { return *map_; }

  /// Null unless the feature is a lane with a length.
  const Lane* find(std::uint32_t feature);
  const Lane& operator[](std::uint32_t lane) { return *find(lane); }

  /// The lanes that the map links to this one's end. If it links none, they are the lanes that begin there.
  std::span<const std::uint32_t> successors(std::uint32_t lane);
  bool are_neighbours(std::uint32_t lane, std::uint32_t other) const;

  /// A lane that successors lead to.
  struct Reached {
    std::uint32_t lane;
    int parent;    ///< The index of the lane before it, or -1.
    double start;  ///< Metres from the search's origin to the lane's start.
    double turns;  ///< The sum of `turn` over the lanes that were entered on the way.
  };
  /// Finds the lanes that begin within `reach` metres of a place on a lane, each by its shortest way. The first is that
  /// lane itself.
  void explore(std::uint32_t lane, double metres, double reach, std::vector<Reached>& reached);

 private:
  struct Entry {
    Lane lane;
    bool has_successors;
    std::vector<std::uint32_t> successors;
  };

  Entry* entry_of(std::uint32_t feature);
  void find_successors(Entry& entry);

  const FeatureMap* map_ = nullptr;
  std::uint64_t identity_ = 0;
  std::vector<Entry*> entry_of_;  ///< For each feature. Null until it is asked for.
  std::deque<Entry> entries_;     ///< Their memory serves map after map.
  std::size_t entries_in_use_ = 0;
};

}  // namespace rasterfeed::routing
