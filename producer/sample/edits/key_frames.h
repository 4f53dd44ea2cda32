#pragma once

#include "common/protocol/scene_edits.h"
#include "producer/sample/world/world.h"

namespace rasterfeed {

/// Some sources record states only in key frames, and fill the frames in between by interpolation. For a sample in
/// between, the frames since the last key frame then leak the next key frame: by their poses, sizes and heights, and by
/// which tracks they hold.
///
/// This adds edits that replace those frames, up to the present, by what was known at the key frame. Each of its tracks
/// moves and turns on as it did into that frame. Earlier frames leak nothing later than the key frame, and the future
/// stays as it is stored. What `edits` already change stays changed.
///
/// `stored` has no edits, and holds the agents from the frame before the key frame on.
void extrapolate_from_key_frame(const World& stored, std::uint64_t key_frame, std::uint64_t present, SceneEdits& edits);

}  // namespace rasterfeed
