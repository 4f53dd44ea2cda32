#pragma once

#include <unordered_map>

#include "consumer/live/live_map.h"
#include "producer/sample/edits/agent_columns.h"
#include "producer/sample/world/subject.h"

namespace rasterfeed {

/// Live frames as the arrays of a World. It keeps its memory from one set of frames to the next.
class LiveScene {
 public:
  /// It checks the last `most` frames, and takes those. `centre` may be null. The result is valid until the next call.
  World read(const LiveMap& map, std::span<const LiveFrame* const> frames, std::size_t most, const Agent* centre);

  /// It throws unless the present frame has that track.
  Focus focus_on(const World& world, std::int64_t track_id) const;
  Focus focus_on_centre() const { return {ego_poses_.size() - 1, agents_.size() - 1, true}; }

 private:
  void add_frame(const LiveMap& map, const LiveFrame& frame, std::size_t number);
  void add_row(const Agent& agent);
  std::uint32_t track_of(std::int64_t id);

  Conventions conventions_{};
  AgentColumns agents_;
  std::vector<Velocity> velocities_;
  std::vector<std::uint64_t> agent_starts_, face_starts_, faces_, track_ids_;
  std::vector<std::int64_t> timestamps_;
  std::vector<EgoPose> ego_poses_;
  std::vector<Light> lights_;
  std::unordered_map<std::int64_t, std::uint32_t> tracks_;
  std::optional<std::size_t> frame_without_ego_;  ///< As the caller counts it.
};

}  // namespace rasterfeed
