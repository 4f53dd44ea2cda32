#pragma once

#include <optional>
#include <span>

#include "rasterfeed/agent.h"
#include "rasterfeed/loader.h"

namespace rasterfeed {

/// Scenes whose agents the caller moves, and samples of them as they then are. The store is never written.
///
/// An *episode* is one scene, or a stretch of one, with its edits. Episodes are numbered from 0 to 65,535 by the
/// caller, and several may show the same scene. Their frames count from the stretch's first, and so does a sample's
/// frame_index. Samples also see the recorded past before that frame. A rollout keeps no current frame: every call
/// names the frames that it means.
///
/// A call that refuses an argument has changed nothing. One thread may use a rollout at a time.
class RASTERFEED_API Rollout {
 public:
  /// Episodes lie within what the dataset selects: see stretches(). Its perturbation plays no part, and neither do the
  /// options for order and sharding. Renderers start with the first draw().
  explicit Rollout(const Dataset& dataset, const LoaderOptions& options = {});

  /// How many sources the dataset joins. Each numbers its own scenes.
  std::int64_t sources() const;
  /// The number of frames of each scene, selected or not. A join of different sources needs `source`.
  std::vector<std::int64_t> scene_lengths(std::int64_t source = Dataset::unstated_source) const;

  struct Stretch {
    std::int64_t source;
    std::int64_t scene;
    std::int64_t first_frame;
    std::int64_t end_frame;
  };
  /// Where episodes may lie, in ascending order: the scenes that have a sample, without the frames that a subset, a
  /// mask or a chop leaves out. Samples that are scattered over a scene select all frames between them.
  std::vector<Stretch> stretches() const;

  struct Start {
    std::int64_t episode = 0;
    std::int64_t scene = 0;
    std::int64_t first_frame = 0;
    std::optional<std::int64_t> end_frame = {};      ///< By default, where the selected frames end.
    std::int64_t source = Dataset::unstated_source;  ///< Required for a join of different sources.
    bool hide_past = false;  ///< Samples see nothing before the first frame, as in l5kit's simulator.
  };
  /// Begins these episodes anew, as they were recorded.
  void reset(std::span<const Start> starts);

  struct Edit {
    std::int64_t episode = 0;
    std::int64_t frame = 0;
    std::int64_t track_id = ego_track_id;
    Pose pose = {};  ///< At most 10 km from where the frame was recorded.
    // These three are only for agents. By default they stay as in this frame, or else in the nearest that has the
    // track.
    std::optional<std::array<float, 3>> extent = {};
    std::optional<AgentClass> agent_class = {};
    std::optional<float> probability = {};  ///< By default 1 for a row that is new, or whose class changes.
  };
  /// Each edit changes one frame. An agent that is absent from that frame appears in it.
  void set_poses(std::span<const Edit> edits);
  /// Each edit makes a new track, which is in that frame alone until set_poses() puts it into others. It needs an
  /// extent, and its `track_id` is not read. The result is the new tracks' ids.
  std::vector<std::int64_t> add_agents(std::span<const Edit> edits);

  struct Removal {
    std::int64_t episode = 0;
    std::int64_t track_id = 0;
    std::int64_t first_frame = 0;
    std::optional<std::int64_t> end_frame = {};  ///< By default the episode's end.
  };
  void remove_agents(std::span<const Removal> removals);
  /// Removes all other agents from every frame, and from the past that samples see.
  void keep_agents(std::int64_t episode, std::span<const std::int64_t> track_ids);

  enum class Version { edited, recorded };
  struct Ego {
    Pose pose;  ///< NaN in a frame that has none.
    double z;
    std::array<double, 3> extent;
    std::int64_t timestamp;
  };
  Ego ego(std::int64_t episode, std::int64_t frame, Version version = Version::edited) const;
  /// All but the ego, whatever their probability.
  std::vector<Agent> agents(std::int64_t episode, std::int64_t frame, Version version = Version::edited) const;

  struct Subject {
    std::int64_t episode = 0;
    std::int64_t frame = 0;
    std::int64_t track_id = ego_track_id;
  };
  /// A sample of each subject. The keys are an ego dataset's if all are the ego, else an agent dataset's.
  Batch draw(std::span<const Subject> subjects);

  struct Impl;

 private:
  friend struct RolloutInternals;
  std::shared_ptr<Impl> impl_;
};

}  // namespace rasterfeed
