#pragma once

#include <vector>

#include "common/protocol/scene_edits.h"
#include "producer/sample/world/arrays.h"

namespace rasterfeed {

inline AgentRow row_of(const Agents& agents, std::size_t row, std::uint32_t stored_row) {
  return {agents.centroids[row].x,   agents.centroids[row].y, agents.extents[row], agents.yaws[row],
          agents.probabilities[row], agents.tracks[row],      stored_row,          agents.classes[row]};
}

/// Agent rows in memory, for a World that is not simply a store's. Clearing it does not free its memory.
class AgentColumns {
 public:
  std::size_t size() const { return tracks_.size(); }
  Agents view() const { return {centroids_, extents_, yaws_, probabilities_, tracks_, classes_}; }

  void clear() {
    [](auto&... columns) { (columns.clear(), ...); }(centroids_, extents_, yaws_, probabilities_, tracks_, classes_);
  }
  void append(const AgentRow& row) {
    centroids_.push_back({row.x, row.y});
    extents_.push_back(row.extent);
    yaws_.push_back(row.yaw);
    probabilities_.push_back(row.probability);
    tracks_.push_back(row.track);
    classes_.push_back(row.agent_class);
  }
  void append(const Agents& rows) {
    const auto extend = [](auto& column, auto values) { column.insert(column.end(), values.begin(), values.end()); };
    extend(centroids_, rows.centroids);
    extend(extents_, rows.extents);
    extend(yaws_, rows.yaws);
    extend(probabilities_, rows.probabilities);
    extend(tracks_, rows.tracks);
    extend(classes_, rows.classes);
  }
  /// Returns whether the move changed the row.
  bool move(std::size_t row, Point centroid, float yaw) {
    const bool changes = centroids_[row] != centroid || yaws_[row] != yaw;
    centroids_[row] = centroid;
    yaws_[row] = yaw;
    return changes;
  }

 private:
  std::vector<Point> centroids_;
  std::vector<Extent> extents_;
  std::vector<float> yaws_;
  std::vector<float> probabilities_;
  std::vector<std::uint32_t> tracks_;
  std::vector<AgentClass> classes_;
};

}  // namespace rasterfeed
