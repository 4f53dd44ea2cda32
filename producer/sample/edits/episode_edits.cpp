#include "producer/sample/edits/episode_edits.h"

#include <algorithm>

#include "producer/sample/edits/agent_columns.h"

namespace rasterfeed {

const ChangedFrame* changes_in(const EpisodeEdits& edits, std::uint64_t frame) {
  const auto found = std::ranges::lower_bound(edits.frames, frame, {}, &ChangedFrame::frame);
  return found != edits.frames.end() && found->frame == frame ? &*found : nullptr;
}

bool is_removed(const EpisodeEdits& edits, const ChangedFrame* changes, std::uint32_t track) {
  if (!edits.kept_tracks.empty() && !std::ranges::binary_search(edits.kept_tracks, track)) return true;
  return changes != nullptr && std::ranges::binary_search(changes->removed_tracks, track);
}

void edit_rows(const Agents& stored, const EpisodeEdits& edits, const ChangedFrame* changes,
               std::vector<AgentRow>& rows) {
  rows.resize(stored.size());
  for (std::uint32_t row = 0; row < stored.size(); ++row) rows[row] = row_of(stored, row, row);
  const bool removes = !edits.kept_tracks.empty() || (changes != nullptr && !changes->removed_tracks.empty());
  const auto is_gone = [&](const AgentRow& row) { return removes && is_removed(edits, changes, row.track); };
  for (const AgentRow& row : changes != nullptr ? std::span(changes->rows) : std::span<const AgentRow>()) {
    (row.stored_row < stored.size() && !is_gone(row) ? rows[row.stored_row] : rows.emplace_back()) = row;
  }
  if (!removes) return;
  const auto appended = rows.begin() + static_cast<std::ptrdiff_t>(stored.size());
  rows.erase(std::remove_if(rows.begin(), appended, is_gone), appended);
}

void expand_edits(const World& stored, const EpisodeEdits& edits, SceneEdits& whole) {
  whole.first_frame = edits.first_frame;
  whole.end_frame = edits.end_frame;
  whole.ego = edits.ego;
  whole.added_track_ids = edits.added_track_ids;
  const SceneArrays& scene = stored.scene();
  const std::uint64_t end = std::min(scene.first_frame + scene.agent_starts.size() - 1, edits.end_frame);
  std::size_t count = 0;
  for (std::uint64_t frame = std::max(scene.first_frame, edits.first_frame); frame < end; ++frame) {
    const ChangedFrame* const changes = changes_in(edits, frame);
    if (changes == nullptr && edits.kept_tracks.empty()) continue;
    if (count == whole.frames.size()) whole.frames.emplace_back();
    EditedFrame& edited = whole.frames[count++];
    edited.frame = frame;
    edit_rows(stored.agents_in(frame), edits, changes, edited.agents);
  }
  whole.frames.resize(count);
}

}  // namespace rasterfeed
