#pragma once

#include <map>

#include "common/protocol/scene_edits.h"
#include "consumer/dataset/dataset_impl.h"
#include "producer/sample/edits/agent_columns.h"
#include "producer/sample/world/store_reader.h"
#include "rasterfeed/rollout.h"

namespace rasterfeed {

/// One of a dataset's distinct sources, as this process reads it.
struct RolloutSource {
  RolloutSource(std::shared_ptr<const OpenSource> source, bool with_image);

  std::shared_ptr<const OpenSource> open;
  StoreReader reader;
};

/// A stretch of a stored scene, with its edits. Its functions take and give frames as the stored scene counts them,
/// unless they call them *steps*: those count from the stretch's first frame, as the rollout's user does.
class Episode {
 public:
  using Version = Rollout::Version;

  Episode(const RolloutSource& source, const Rollout::Start& start, std::uint32_t source_number);

  const RolloutSource& source() const { return *source_; }
  std::uint64_t scene() const { return scene_; }
  std::int64_t list_index() const { return list_index_; }
  Rows frames() const { return frames_; }
  /// It throws unless the episode has that step.
  std::uint64_t frame_of(std::int64_t step) const;
  /// The start of a message about a frame.
  std::string describe(std::uint64_t frame) const;

  /// It throws unless the scene has a track of that id. The recording vehicle's is `ego_track()`.
  std::uint32_t track_of(std::int64_t track_id, std::uint64_t frame) const;
  std::int64_t id_of(std::uint32_t track) const;
  std::uint32_t ego_track() const { return ego_track_; }
  /// Returns its number. Its id is one more than the highest so far.
  std::uint32_t add_track();

  /// It holds all of the stretch's frames. It is kept, since making it takes longer than a rule of the road does.
  const World& recorded_world();
  Rollout::Ego ego(std::uint64_t frame, Version version) const;
  /// Where the frame was recorded: at the recording vehicle, or else at its first agent.
  std::optional<Point> recorded_place(std::uint64_t frame) const;
  /// They include the row of a recording vehicle that is a track, which stays as it was recorded.
  std::vector<AgentRow> rows(std::uint64_t frame, Version version) const;
  /// The edited rows as columns. Those of a frame that has edits are made in `scratch`.
  Agents agents(std::uint64_t frame, AgentColumns& scratch);
  std::size_t count_rows(std::uint64_t frame) const;
  /// Of a track's rows in one frame, the first.
  std::optional<AgentRow> find_row(std::uint64_t frame, std::uint32_t track, Version version) const;

  void set_ego(std::uint64_t frame, const Pose& pose) { ego_[frame] = {frame, pose.x, pose.y, pose.yaw}; }
  /// It takes the place of its track's first row, or follows the last row.
  void set_row(std::uint64_t frame, AgentRow row);
  void remove_rows(std::uint64_t frame, const std::function<bool(std::uint32_t track)>& is_removed);

  /// The edits of these frames.
  SceneEdits edits_within(Rows frames) const;
  /// It lacks only the place of the edits.
  SampleRef sample_of(std::uint64_t frame, std::optional<std::uint32_t> track) const;

 private:
  Agents stored_agents(std::uint64_t frame) const;
  std::vector<AgentRow>& rows_to_edit(std::uint64_t frame);

  const RolloutSource* source_;
  std::int64_t number_;
  std::int64_t list_index_;
  std::uint32_t source_number_;
  std::uint64_t scene_;
  std::uint64_t first_frame_row_;
  Rows frames_;
  std::span<const std::uint64_t> track_ids_;
  std::uint32_t ego_track_;
  std::unique_ptr<const World> recorded_world_;

  std::map<std::uint64_t, EgoEdit> ego_;
  std::map<std::uint64_t, std::vector<AgentRow>> edited_rows_;
  std::vector<std::uint64_t> added_track_ids_;
};

}  // namespace rasterfeed
