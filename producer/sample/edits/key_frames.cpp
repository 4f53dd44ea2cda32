#include "producer/sample/edits/key_frames.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "producer/sample/edits/agent_columns.h"

namespace rasterfeed {
namespace {

/// Extrapolates a pose by `steps` more steps like its last. Without a last step, the pose stays where it is.
State carried_on(const std::optional<State>& before, const State& now, double steps) {
  if (!before) return now;
  const double turn = std::remainder(now.yaw - before->yaw, 2 * std::numbers::pi);
  return {{now.position.x + (now.position.x - before->position.x) * steps,
           now.position.y + (now.position.y - before->position.y) * steps},
          std::remainder(now.yaw + turn * steps, 2 * std::numbers::pi)};
}

class Extrapolation {
 public:
  Extrapolation(const World& stored, std::uint64_t key_frame, const SceneEdits& edits)
      : stored_(stored), key_frame_(key_frame), known_(stored.agents_in(key_frame)) {
    const auto edited = std::ranges::find(edits.frames, key_frame, &EditedFrame::frame);
    for (const std::uint32_t track : known_.tracks) {
      const auto row = key_frame > 0 ? stored.find_row(track, stored.rows_in(key_frame - 1)) : std::nullopt;
      before_.push_back(row ? std::optional(stored.state({false, *row})) : std::nullopt);
      was_removed_.push_back(edited != edits.frames.end() &&
                             std::ranges::count(edited->agents, track, &AgentRow::track) == 0);
    }
  }

  /// `rows` are the frame's stored rows, or a user's edit of them.
  void replace_agents(std::uint64_t frame, std::vector<AgentRow>& rows) const {
    const double steps = steps_to(frame);
    for (std::uint32_t i = 0; i < known_.size(); ++i) {
      auto row = std::ranges::find(rows, known_.tracks[i], &AgentRow::track);
      if (row == rows.end()) {
        // Either the user removed the track, or the source ends it here because the next key frame lacks it.
        if (was_removed_[i] || stored_.find_row(known_.tracks[i], stored_.rows_in(frame))) continue;
        row = rows.insert(rows.end(), row_of(known_, i, i));
      }
      if (row->is_moved == 0 && row->stored_row != AgentRow::not_stored) {
        const auto [position, yaw] = carried_on(before_[i], {known_.centroids[i], known_.yaws[i]}, steps);
        *row = {position.x, position.y, known_.extents[i], static_cast<float>(yaw), row->probability,
                row->track, i,          row->agent_class};
      }
      row->stored_row = i;
      row->is_moved = 1;
      row->frames_back = static_cast<std::uint8_t>(frame - key_frame_);
    }
    // Sort, so that a row's position does not leak whether its track continues after the present.
    std::ranges::stable_sort(rows, {}, &AgentRow::track);
  }

  std::optional<EgoEdit> ego_in(std::uint64_t frame) const {
    const auto pose_in = [this](std::uint64_t at) {
      const State state = stored_.state({true, at});
      return std::isnan(state.position.x) ? std::nullopt : std::optional(state);
    };
    const std::optional<State> known = pose_in(key_frame_);
    if (!known) return std::nullopt;
    const auto [position, yaw] =
        carried_on(key_frame_ > 0 ? pose_in(key_frame_ - 1) : std::nullopt, *known, steps_to(frame));
    return EgoEdit{frame, position.x, position.y, yaw};
  }

 private:
  /// The time since the key frame, in units of the step into it.
  double steps_to(std::uint64_t frame) const {
    if (key_frame_ == 0) return 0;
    const auto time = [this](std::uint64_t at) { return static_cast<double>(stored_.scene().timestamps[at]); };
    return (time(frame) - time(key_frame_)) / (time(key_frame_) - time(key_frame_ - 1));
  }

  const World& stored_;
  std::uint64_t key_frame_;
  Agents known_;
  // These two have a value for each of the key frame's rows.
  std::vector<std::optional<State>> before_;
  std::vector<bool> was_removed_;
};

EditedFrame as_stored(const World& stored, std::uint64_t frame) {
  const Agents agents = stored.agents_in(frame);
  EditedFrame copy{frame, std::vector<AgentRow>(agents.size())};
  for (std::uint32_t row = 0; row < agents.size(); ++row) copy.agents[row] = row_of(agents, row, row);
  return copy;
}

}  // namespace

void extrapolate_from_key_frame(const World& stored, std::uint64_t key_frame, std::uint64_t present,
                                SceneEdits& edits) {
  if (key_frame == present) return;
  const Extrapolation extrapolation(stored, key_frame, edits);
  for (std::uint64_t frame = std::max(key_frame + 1, edits.first_frame); frame <= present; ++frame) {
    auto agents = std::ranges::lower_bound(edits.frames, frame, {}, &EditedFrame::frame);
    if (agents == edits.frames.end() || agents->frame != frame)
      agents = edits.frames.insert(agents, as_stored(stored, frame));
    extrapolation.replace_agents(frame, agents->agents);

    const auto ego = std::ranges::lower_bound(edits.ego, frame, {}, &EgoEdit::frame);
    if (ego != edits.ego.end() && ego->frame == frame) continue;
    if (const std::optional<EgoEdit> pose = extrapolation.ego_in(frame)) edits.ego.insert(ego, *pose);
  }
}

}  // namespace rasterfeed
