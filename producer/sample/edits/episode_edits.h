#pragma once

#include <vector>

#include "common/protocol/scene_edits.h"
#include "producer/sample/world/world.h"

namespace rasterfeed {

/// Null if the frame has none.
const ChangedFrame* changes_in(const EpisodeEdits& edits, std::uint64_t frame);

/// Whether the track's stored rows are gone from a frame with these changes, which may be null.
bool is_removed(const EpisodeEdits& edits, const ChangedFrame* changes, std::uint32_t track);

/// Sets `rows` to all rows of a frame with these stored rows and these changes, which may be null.
void edit_rows(const Agents& stored, const EpisodeEdits& edits, const ChangedFrame* changes,
               std::vector<AgentRow>& rows);

/// Sets `whole` to the same edits, with all rows of each edited frame that the World holds.
void expand_edits(const World& stored, const EpisodeEdits& edits, SceneEdits& whole);

}  // namespace rasterfeed
