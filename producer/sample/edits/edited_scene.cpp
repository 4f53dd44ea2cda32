#include "producer/sample/edits/edited_scene.h"

#include <functional>
#include <numeric>

#include "common/base/fail.h"

namespace rasterfeed {
namespace {

void expect_valid_edits(bool is_valid) {
  if (!is_valid) fail(ErrorKind::internal, "a sample's edits do not fit its scene");
}

template <typename Edit>
bool ascend_within(const std::vector<Edit>& edits, Rows frames) {
  return edits.empty() || (edits.front().frame >= frames.begin && edits.back().frame < frames.end &&
                           std::ranges::adjacent_find(edits, std::greater_equal(), &Edit::frame) == edits.end());
}

/// Keeps the runs of `count` owners from `first` on, and gives the rows that they have.
Rows narrow(std::span<const std::uint64_t>& starts, std::size_t first, std::size_t count) {
  const Rows rows{starts[first] - starts[0], starts[first + count] - starts[0]};
  starts = starts.subspan(first, count + 1);
  return rows;
}

/// The scene as if it had only the frames `kept`, of which it holds the agents and lights of `held`.
SceneArrays cut(SceneArrays scene, Rows kept, Rows held) {
  const Rows rows = narrow(scene.agent_starts, held.begin - scene.first_frame, held.size());
  scene.agents = scene.agents.part(rows.begin, rows.size());
  const Rows faces = narrow(scene.face_starts, held.begin - scene.first_frame, held.size());
  scene.active_faces = scene.active_faces.subspan(faces.begin, faces.size());
  scene.first_frame = held.begin - kept.begin;

  scene.first_frame_row += kept.begin;
  scene.timestamps = scene.timestamps.subspan(kept.begin, kept.size());
  scene.ego_poses = scene.ego_poses.subspan(kept.begin, kept.size());
  if (SceneDetails& details = scene.details; kept.end < details.signal_starts.size()) {
    const Rows signals = narrow(details.signal_starts, kept.begin, kept.size());
    details.signals = details.signals.subspan(signals.begin, signals.size());
  }
  if (kept.begin > 0) scene.details.raw_states = {};  // Raw states refer to the stored scene's frame numbers.
  return scene;
}

}  // namespace

World EditedScene::apply(const World& stored, const SceneEdits& edits) {
  const SceneArrays& whole = stored.scene();
  const Rows kept{edits.first_frame, edits.end_frame};
  const Rows held{std::max(whole.first_frame, kept.begin),
                  std::min(whole.first_frame + whole.agent_starts.size() - 1, kept.end)};
  expect_valid_edits(held.begin < held.end && kept.end <= stored.frames());
  expect_valid_edits(ascend_within(edits.ego, kept) && ascend_within(edits.frames, kept));

  SceneArrays scene = cut(whole, kept, held);
  if (!edits.added_track_ids.empty()) {
    track_ids_.assign(whole.track_ids.begin(), whole.track_ids.end());
    track_ids_.insert(track_ids_.end(), edits.added_track_ids.begin(), edits.added_track_ids.end());
    scene.track_ids = track_ids_;
  }
  if (!edits.ego.empty()) copy_ego_poses(edits, scene);
  if (!edits.frames.empty() || (!edits.ego.empty() && whole.ego_track != no_track)) {
    copy_rows(stored, edits, held, scene);
  }
  return stored.with_scene(scene);
}

void EditedScene::copy_ego_poses(const SceneEdits& edits, SceneArrays& scene) {
  const std::uint64_t first = edits.ego.front().frame;
  const auto recorded = scene.ego_poses.subspan(first - edits.first_frame, edits.ego.back().frame + 1 - first);
  ego_poses_.assign(recorded.begin(), recorded.end());
  for (const EgoEdit& edit : edits.ego) {
    EgoPose& pose = ego_poses_[edit.frame - first];
    pose = {edit.x, edit.y, std::isnan(pose.z) ? 0 : pose.z, edit.yaw};
  }
  scene.first_edited_ego_pose = first - edits.first_frame;
  scene.edited_ego_poses = ego_poses_;
}

void EditedScene::copy_rows(const World& stored, const SceneEdits& edits, Rows frames, SceneArrays& scene) {
  agents_.clear();
  stored_rows_.clear();
  agent_starts_.assign(1, 0);
  auto edited = std::ranges::lower_bound(edits.frames, frames.begin, {}, &EditedFrame::frame);
  auto ego = std::ranges::lower_bound(edits.ego, frames.begin, {}, &EgoEdit::frame);
  for (std::uint64_t frame = frames.begin; frame < frames.end; ++frame) {
    const Rows rows = stored.rows_in(frame);
    const std::uint64_t first_stored = stored.source_row(rows.begin);
    if (edited != edits.frames.end() && edited->frame == frame) {
      for (const AgentRow& row : edited->agents) {
        expect_valid_edits(row.track < scene.track_ids.size() && row.agent_class <= AgentClass::research_dontcare);
        agents_.append(row);
        expect_valid_edits(row.frames_back <= frame - stored.scene().first_frame);
        const Rows origin = row.frames_back == 0 ? rows : stored.rows_in(frame - row.frames_back);
        stored_rows_.push_back(row.stored_row < origin.size() ? stored.source_row(origin.begin + row.stored_row)
                                                              : SceneArrays::no_row);
        if (row.is_moved != 0) stored_rows_.back() |= SceneArrays::moved;
      }
      ++edited;
    } else {
      agents_.append(stored.agents_in(frame));
      stored_rows_.resize(agents_.size());
      std::iota(stored_rows_.end() - static_cast<std::ptrdiff_t>(rows.size()), stored_rows_.end(), first_stored);
    }
    if (ego != edits.ego.end() && ego->frame == frame) {
      if (scene.ego_track != no_track) move_ego_row(stored, *ego);
      ++ego;
    }
    agent_starts_.push_back(agents_.size());
  }
  scene.agent_starts = agent_starts_;
  scene.agents = agents_.view();
  scene.source_rows = stored_rows_;
  if (std::ranges::any_of(stored_rows_, [](std::uint64_t row) { return row >= SceneArrays::moved; }))
    scene.details.raw_states = {};
}

/// The frame's rows are the last ones so far.
void EditedScene::move_ego_row(const World& stored, const EgoEdit& edit) {
  const std::uint32_t track = stored.scene().ego_track;
  const auto tracks = agents_.view().tracks;
  const std::size_t row = std::ranges::find(tracks.subspan(agent_starts_.back()), track) - tracks.begin();
  const auto yaw = static_cast<float>(edit.yaw);
  if (row == tracks.size()) {
    const auto [length, width, height] = stored.conventions().ego_extent;
    const Extent extent = {float(length), float(width), float(height)};
    agents_.append(AgentRow{edit.x, edit.y, extent, yaw, 1, track, AgentRow::not_stored, AgentClass::car});
    stored_rows_.push_back(SceneArrays::no_row);
  } else if (agents_.move(row, {edit.x, edit.y}, yaw)) {
    stored_rows_[row] |= SceneArrays::moved;
  }
}

}  // namespace rasterfeed
