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

/// A stretch of a stored scene, with its edits. Its functions take and return frames as the stored scene counts them,
/// unless they call them *steps*: those count from the stretch's first frame, as the rollout's user does.
class Episode {
 public:
  using Version = Rollout::Version;

  Episode(const RolloutSource& source, const Rollout::Start& start, std::uint32_t source_number);

  const RolloutSource& source() const { return *source_; }
  std::uint64_t scene() const { return scene_; }
  std::int64_t list_index() const { return list_index_; }
  Rows frames() const { return frames_; }
  /// Throws unless the episode has that step.
  std::uint64_t frame_of(std::int64_t step) const;
  /// The start of a message about a frame.
  std::string describe(std::uint64_t frame) const;

  /// Throws unless the scene has a track of that id. The ego's is `ego_track()`.
  std::uint32_t track_of(std::int64_t track_id, std::uint64_t frame) const;
  std::int64_t id_of(std::uint32_t track) const;
  std::uint32_t ego_track() const { return ego_track_; }
  /// Returns the new track's index. Its id is one more than the highest so far.
  std::uint32_t add_track();

  /// A World with all of the stretch's frames. It is cached, since making it takes longer than checking a traffic rule.
  const World& recorded_world();
  Rollout::Ego ego(std::uint64_t frame, Version version) const;
  /// Where the frame was recorded: at the ego, or else at its first agent.
  std::optional<Point> recorded_place(std::uint64_t frame) const;
  /// A frame's rows. If the ego is a track, they include its row, which stays as it was recorded.
  std::vector<AgentRow> rows(std::uint64_t frame, Version version) const;
  /// The edited rows as columns. For a frame that has edits, the columns are built in `scratch`.
  Agents agents(std::uint64_t frame, AgentColumns& scratch);
  std::size_t count_rows(std::uint64_t frame) const;
  /// Of a track's rows in one frame, the first.
  std::optional<AgentRow> find_row(std::uint64_t frame, std::uint32_t track, Version version) const;

  void set_ego(std::uint64_t frame, const Pose& pose) { ego_[frame] = {frame, pose.x, pose.y, pose.yaw}; }
  /// Replaces the first row of the same track, or appends the row if the frame has none.
  void set_row(std::uint64_t frame, AgentRow row);
  void remove_rows(std::uint64_t frame, const std::function<bool(std::uint32_t track)>& is_removed);

  SceneEdits edits_within(Rows frames) const;
  /// The caller must still fill in `edits`, the position of the sample's edits in the ring.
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
