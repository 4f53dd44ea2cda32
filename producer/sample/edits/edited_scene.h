#pragma once

#include "producer/sample/edits/agent_columns.h"
#include "producer/sample/world/world.h"

namespace rasterfeed {

/// Makes a World that differs from a stored one by some edits. It copies only what they touch: the ego's poses between
/// its first and last edit, and the agent rows of the frames that the World holds. So fields and layers read an edited
/// World as fast as a stored one, and need not know of edits.
class EditedScene {
 public:
  /// The result points into this object, and is valid until the next call. Its frames count from `edits.first_frame`.
  /// The edits may be any bytes: a cancelled job can read those that a later request is writing.
  World apply(const World& stored, const SceneEdits& edits);

 private:
  void copy_rows(const World& stored, const SceneEdits& edits, Rows frames, SceneArrays& scene);
  void move_ego_row(const World& stored, const EgoEdit& edit);
  void copy_ego_poses(const SceneEdits& edits, SceneArrays& scene);

  AgentColumns agents_;
  std::vector<std::uint64_t> agent_starts_;
  std::vector<std::uint64_t> stored_rows_;
  std::vector<std::uint64_t> track_ids_;
  std::vector<EgoPose> ego_poses_;
};

}  // namespace rasterfeed
