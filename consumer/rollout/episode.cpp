#include "consumer/rollout/episode.h"

#include <algorithm>
#include <cmath>

namespace rasterfeed {

RolloutSource::RolloutSource(std::shared_ptr<const OpenSource> source, bool with_image)
    : open(std::move(source)),
      reader(open->spec, open->spec.maps_folder.empty() ? nullptr : std::make_shared<MapReader>(open->spec), with_image,
             open->rebuilder()) {}

Episode::Episode(const RolloutSource& source, const Rollout::Start& start, std::uint32_t source_number)
    : source_(&source),
      number_(start.episode),
      list_index_(start.source),
      source_number_(source_number),
      scene_(start.scene) {
  const Scenes& scenes = source.open->scenes;
  if (scene_ >= scenes.scene_frames.size()) {
    fail(ErrorKind::index, "{}: there is no scene {}: they are numbered from 0, and there are {}",
         scenes.folder.source(), start.scene, scenes.scene_frames.size());
  }
  first_frame_row_ = scenes.scene_frames[scene_].begin;
  const std::int64_t length = source.open->frames_in(scene_);
  const std::int64_t end = start.end_frame.value_or(length);
  if (start.first_frame < 0 || start.first_frame >= end || end > length) {
    fail_input("{}: scene {} has {} frames, and the episode would run from frame {} up to {}; give a stretch within it",
               scenes.folder.source(), scene_, length, start.first_frame, end);
  }
  frames_ = {static_cast<std::uint64_t>(start.first_frame), static_cast<std::uint64_t>(end)};
  const Rows tracks = scenes.scene_tracks[scene_];
  track_ids_ = scenes.track_id.rows(tracks.begin, tracks.end);
  ego_track_ = scenes.ego_track_of(scene_);
}

std::uint64_t Episode::frame_of(std::int64_t step) const {
  if (static_cast<std::uint64_t>(step) >= frames_.size()) {
    fail(ErrorKind::index, "scene {}, step {} (episode {}): the episode has only the steps from 0 to {}", scene_, step,
         number_, frames_.size() - 1);
  }
  return frames_.begin + step;
}

std::string Episode::describe(std::uint64_t frame) const {
  return fmt::format("scene {}, step {} (episode {})", scene_, frame - frames_.begin, number_);
}

std::uint32_t Episode::track_of(std::int64_t track_id, std::uint64_t frame) const {
  if (track_id == ego_track_id) return ego_track_;
  const auto id = static_cast<std::uint64_t>(track_id);
  if (const auto stored = std::ranges::find(track_ids_, id); stored != track_ids_.end()) {
    return stored - track_ids_.begin();
  }
  const auto added = std::ranges::find(added_track_ids_, id);
  if (added == added_track_ids_.end()) {
    fail_input("{}: the scene has no track {}; give an id from agents(), or make a track with add_agents()",
               describe(frame), track_id);
  }
  return track_ids_.size() + (added - added_track_ids_.begin());
}

std::int64_t Episode::id_of(std::uint32_t track) const {
  const std::size_t added = track - track_ids_.size();
  if (track >= track_ids_.size() && added >= added_track_ids_.size()) {
    fail_system("{}: scene {} has no track {}, so its store is damaged; delete it",
                source_->open->scenes.folder.source(), scene_, track);
  }
  return static_cast<std::int64_t>(track < track_ids_.size() ? track_ids_[track] : added_track_ids_[added]);
}

std::uint32_t Episode::add_track() {
  // Only ids that are not negative as int64 count, so that a new one cannot be the ego's.
  std::uint64_t id = added_track_ids_.empty() ? 1 : added_track_ids_.back() + 1;
  for (const std::uint64_t stored : added_track_ids_.empty() ? track_ids_ : std::span<const std::uint64_t>()) {
    if (stored < INT64_MAX - UINT32_MAX) id = std::max(id, stored + 1);
  }
  added_track_ids_.push_back(id);
  return track_ids_.size() + added_track_ids_.size() - 1;
}

const World& Episode::recorded_world() {
  if (!recorded_world_) {
    const World world = source_->reader.world_around(first_frame_row_ + frames_.begin, {0, frames_.size() - 1});
    recorded_world_ = std::make_unique<const World>(world);
  }
  return *recorded_world_;
}

Rollout::Ego Episode::ego(std::uint64_t frame, Version version) const {
  const Scenes& scenes = source_->open->scenes;
  const EgoPose stored = scenes.frame_ego[first_frame_row_ + frame];
  Rollout::Ego ego{{stored.x, stored.y, stored.yaw},
                   std::isnan(stored.z) ? 0 : stored.z,
                   scenes.conventions.ego_extent,
                   scenes.frame_timestamp[first_frame_row_ + frame]};
  if (const auto edit = version == Version::edited ? ego_.find(frame) : ego_.end(); edit != ego_.end()) {
    ego.pose = {edit->second.x, edit->second.y, edit->second.yaw};
  }
  if (ego_track_ == no_track) return ego;
  if (const auto row = find_row(frame, ego_track_, Version::recorded))
    std::ranges::copy(row->extent, ego.extent.begin());
  return ego;
}

std::optional<Point> Episode::recorded_place(std::uint64_t frame) const {
  const EgoPose ego = source_->open->scenes.frame_ego[first_frame_row_ + frame];
  if (std::isfinite(ego.x + ego.y)) return Point{ego.x, ego.y};
  const Agents agents = stored_agents(frame);
  return agents.size() > 0 ? std::optional(agents.centroids[0]) : std::nullopt;
}

Agents Episode::stored_agents(std::uint64_t frame) const {
  const std::uint64_t row = first_frame_row_ + frame;
  return source_->reader.agents_of({row, row + 1});
}

std::vector<AgentRow> Episode::rows(std::uint64_t frame, Version version) const {
  if (version == Version::edited && edited_rows_.contains(frame)) return edited_rows_.at(frame);
  const Agents agents = stored_agents(frame);
  std::vector<AgentRow> rows(agents.size());
  for (std::uint32_t row = 0; row < rows.size(); ++row) rows[row] = row_of(agents, row, row);
  return rows;
}

Agents Episode::agents(std::uint64_t frame, AgentColumns& scratch) {
  const auto edited = edited_rows_.find(frame);
  if (edited == edited_rows_.end()) return stored_agents(frame);
  scratch.clear();
  for (const AgentRow& row : edited->second) scratch.append(row);
  return scratch.view();
}

std::size_t Episode::count_rows(std::uint64_t frame) const {
  return edited_rows_.contains(frame) ? edited_rows_.at(frame).size() : stored_agents(frame).size();
}

std::optional<AgentRow> Episode::find_row(std::uint64_t frame, std::uint32_t track, Version version) const {
  if (const auto edited = edited_rows_.find(frame); version == Version::edited && edited != edited_rows_.end()) {
    const auto found = std::ranges::find(edited->second, track, &AgentRow::track);
    return found != edited->second.end() ? std::optional(*found) : std::nullopt;
  }
  const Agents agents = stored_agents(frame);
  const std::size_t row = std::ranges::find(agents.tracks, track) - agents.tracks.begin();
  return row < agents.size() ? std::optional(row_of(agents, row, row)) : std::nullopt;
}

std::vector<AgentRow>& Episode::rows_to_edit(std::uint64_t frame) {
  if (!edited_rows_.contains(frame)) edited_rows_.emplace(frame, rows(frame, Version::recorded));
  return edited_rows_.at(frame);
}

void Episode::set_row(std::uint64_t frame, AgentRow row) {
  const auto shape = [](const AgentRow& one) { return std::tie(one.x, one.y, one.yaw, one.extent); };
  const std::optional<AgentRow> recorded = find_row(frame, row.track, Version::recorded);
  row.stored_row = recorded ? recorded->stored_row : AgentRow::not_stored;
  row.is_moved = recorded && shape(*recorded) != shape(row) ? 1 : 0;
  std::vector<AgentRow>& rows = rows_to_edit(frame);
  const auto place = std::ranges::find(rows, row.track, &AgentRow::track);
  (place != rows.end() ? *place : rows.emplace_back()) = row;
}

void Episode::remove_rows(std::uint64_t frame, const std::function<bool(std::uint32_t)>& is_removed) {
  if (!edited_rows_.contains(frame) && std::ranges::none_of(stored_agents(frame).tracks, is_removed)) return;
  std::erase_if(rows_to_edit(frame), [&](const AgentRow& row) { return is_removed(row.track); });
}

SceneEdits Episode::edits_within(Rows frames) const {
  SceneEdits edits{.first_frame = frames_.begin, .end_frame = frames_.end, .added_track_ids = added_track_ids_};
  for (auto edit = ego_.lower_bound(frames.begin); edit != ego_.end() && edit->first < frames.end; ++edit) {
    edits.ego.push_back(edit->second);
  }
  const auto end = edited_rows_.lower_bound(frames.end);
  for (auto edit = edited_rows_.lower_bound(frames.begin); edit != end; ++edit) {
    edits.frames.push_back({edit->first, edit->second});
  }
  return edits;
}

SampleRef Episode::sample_of(std::uint64_t frame, std::optional<std::uint32_t> track) const {
  return {
      .row = first_frame_row_ + frame, .source = source_number_, .ego = !track, .edits = {.track = track.value_or(0)}};
}

}  // namespace rasterfeed
