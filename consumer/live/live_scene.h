#pragma once

#include <unordered_map>

#include "consumer/live/live_map.h"
#include "producer/sample/edits/agent_columns.h"
#include "producer/sample/world/subject.h"

namespace rasterfeed {

/// Live frames as the arrays of a World. Its memory is reused from one set of frames to the next.
class LiveScene {
 public:
  /// Checks the frames that a sample can see, and takes those. `centre` may be null. The result is valid until the next
  /// call.
  World read(const LiveMap& map, const FrameNeeds& needs, std::span<const LiveFrame* const> frames, const Agent* centre,
             bool tracks_may_repeat);

  /// Throws unless the present frame has that track.
  Focus focus_on(const World& world, std::int64_t track_id) const;
  Focus focus_on_centre() const { return {ego_poses_.size() - 1, agents_.size() - 1, true}; }

 private:
  void number_tracks(std::span<const LiveFrame* const> frames);
  void add_agents(const LiveMap& map, const FrameNeeds& needs, const LiveFrame& frame, std::size_t number);
  void add_row(const Agent& agent, double z);
  void add_lights(const LiveMap& map, const LiveFrame& frame);
  void add_attributes(const FrameNeeds& needs, std::span<const LiveFrame* const> frames, std::size_t first_number);
  void add_routes(const LiveMap& map, const LiveFrame& frame);
  void require_measurements(const FrameNeeds& needs) const;
  void refuse_degrees() const;
  std::uint32_t track_of(std::int64_t id);
  /// As a Subject has it, or nullopt if the frames lack that track.
  std::optional<std::uint32_t> find_track(std::int64_t id) const;

  Conventions conventions_{};
  AgentColumns agents_;
  std::vector<Velocity> velocities_;
  std::vector<std::uint64_t> agent_starts_, face_starts_, faces_, track_ids_;
  std::vector<std::int64_t> timestamps_;
  std::vector<EgoPose> ego_poses_;
  std::vector<double> z_;
  std::vector<Light> lights_;
  std::unordered_map<std::uint64_t, std::uint16_t> light_places_;  ///< By their keys.
  std::vector<Signal> signals_;
  std::vector<std::uint64_t> signal_starts_, value_starts_;
  std::vector<std::uint32_t> block_attributes_;
  std::vector<std::int64_t> values_;
  std::vector<StatedLane> routes_;
  bool needs_routes_ = false;
  std::vector<std::size_t> latest_rows_;  ///< For each track, the row count just after its latest row. Initially 0.
  std::uint64_t entry_frames_ = 0;        ///< As in FrameNeeds, or 0 if the frames have velocities.
  bool tracks_may_repeat_ = false;
  std::unordered_map<std::int64_t, std::uint32_t> tracks_;
  std::optional<std::size_t> frame_without_ego_;  ///< As the caller counts it.
};

}  // namespace rasterfeed
