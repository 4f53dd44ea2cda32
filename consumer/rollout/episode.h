#pragma once

#include "common/protocol/scene_edits.h"
#include "consumer/dataset/dataset_impl.h"
#include "consumer/rollout/source.h"
#include "producer/sample/edits/agent_columns.h"
#include "rasterfeed/rollout.h"

namespace rasterfeed {

/// A stretch of a stored scene, with its edits. Its functions take and return frames as the stored scene counts them,
/// unless they call them *steps*: those count from the stretch's first frame, as the rollout's user does.
///
/// A copy is independent. One thread may use an episode at a time, but any number may call append_edits().
class RASTERFEED_API Episode {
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
  /// The time since the frame before. As for a sample's velocities, it is the config's `step_time` in Lyft's data, and
  /// wherever the timestamps do not rise.
  double seconds_before(std::uint64_t frame) const;

  /// Throws unless the scene has a track of that id. The ego's is `ego_track()`.
  std::uint32_t track_of(std::int64_t track_id, std::uint64_t frame) const;
  std::int64_t id_of(std::uint32_t track) const;
  std::uint32_t ego_track() const { return ego_track_; }
  TrackRole role_of(std::uint32_t track) const;
  /// Returns the new track's index. Its id is one more than the highest so far.
  std::uint32_t add_track();
  /// Whether samples show an agent of this probability.
  bool is_observed(float probability) const { return probability > threshold_; }

  /// A World with all of the stretch's frames, and with all that RolloutSource::road() has. It is cached, since making
  /// it takes longer than checking a traffic rule.
  const World& recorded_world() const;
  Pose ego_pose(std::uint64_t frame, Version version) const;
  Rollout::Ego ego(std::uint64_t frame, Version version) const;
  /// Where the frame was recorded: at the ego, or else at its first agent.
  std::optional<Point> recorded_place(std::uint64_t frame) const;
  /// The measured velocity of a track that the frame before lacks, or NaN.
  Velocity entry_velocity(std::uint64_t frame, std::uint32_t track) const;
  /// A frame's rows. If the ego is a track, they include its row, which stays as it was recorded.
  std::vector<AgentRow> rows(std::uint64_t frame, Version version) const;
  /// The edited rows as columns, which may be built in `scratch`. With `with_ego`, a row has the ego as it is now.
  Agents agents(std::uint64_t frame, bool with_ego, AgentColumns& scratch) const;
  /// Of a track's rows in one frame, the first.
  std::optional<AgentRow> find_row(std::uint64_t frame, std::uint32_t track, Version version) const;
  /// Whether set_row() has put the track into this frame. The ego's track stands for set_ego().
  bool has_edited_row(std::uint64_t frame, std::uint32_t track) const;

  void set_ego(std::uint64_t frame, const Pose& pose);
  /// Replaces the first row of the same track, or appends the row if the frame has none.
  void set_row(std::uint64_t frame, AgentRow row);
  void remove_track(std::uint64_t frame, std::uint32_t track);
  /// Removes all other agents from every frame, and from the past.
  void keep_tracks(std::vector<std::uint32_t> tracks);
  /// Undoes all edits of this frame and later ones, other than keep_tracks().
  void forget_from(std::uint64_t frame);
  /// Ends the episode before this frame.
  void cut(std::uint64_t end_frame);

  /// Appends the encoded EpisodeEdits that the samples of this frame can see.
  void append_edits(std::uint64_t frame, std::string& bytes) const;
  /// The caller must still fill in where the sample's edits lie.
  SampleRef sample_of(std::uint64_t frame, std::optional<std::uint32_t> track) const;

  /// All that makes an episode again, with its dataset.
  struct Saved {
    static constexpr std::uint64_t present_version = 1;  ///< Raise it with any change to this or to EpisodeEdits.

    std::uint64_t version;
    std::int64_t number, list_index, scene, first_frame;
    EpisodeEdits edits;
  };
  std::string save() const;
  Episode(const Saved& saved, const RolloutSource& source, std::uint32_t source_number);

 private:
  const Agents& stored_agents(std::uint64_t frame) const;
  ChangedFrame& changes_to(std::uint64_t frame);

  std::shared_ptr<const RolloutSource> source_;
  std::int64_t number_;
  std::int64_t list_index_;
  std::uint32_t source_number_;
  std::uint64_t scene_;
  std::uint64_t first_frame_row_;
  Rows frames_;
  std::span<const std::uint64_t> track_ids_;
  std::uint32_t ego_track_;
  float threshold_;
  EpisodeEdits edits_;

  mutable std::shared_ptr<const World> recorded_world_;
  mutable std::uint64_t read_frame_ = UINT64_MAX;  ///< A step asks for one frame's stored rows again and again.
  mutable Agents read_agents_;
};

}  // namespace rasterfeed
