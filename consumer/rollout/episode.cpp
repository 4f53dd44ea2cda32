#include "consumer/rollout/episode.h"

#include <algorithm>
#include <cmath>

#include "producer/sample/edits/episode_edits.h"

namespace rasterfeed {
namespace {

template <typename Edits>
auto first_from(Edits& edits, std::uint64_t frame) {
  return std::ranges::lower_bound(edits, frame, {}, &Edits::value_type::frame);
}

/// Encodes the edits of these frames as wire::append() would encode a vector of them.
template <typename Edit>
void append_within(std::string& bytes, const std::vector<Edit>& edits, Rows frames) {
  const std::span<const Edit> within(first_from(edits, frames.begin), first_from(edits, frames.end));
  wire::append(bytes, std::uint64_t{within.size()});
  for (const Edit& edit : within) wire::append(bytes, edit);
}

}  // namespace

Episode::Episode(const RolloutSource& source, const Rollout::Start& start, std::uint32_t source_number)
    : source_(source.shared_from_this()),
      number_(start.episode),
      list_index_(start.source),
      source_number_(source_number),
      scene_(start.scene),
      threshold_(static_cast<float>(source.open->spec.config.filter_agents_threshold)) {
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
  edits_ = {.first_frame = start.hide_past ? frames_.begin : 0, .end_frame = frames_.end};
}

Episode::Episode(const Saved& saved, const RolloutSource& source, std::uint32_t source_number)
    : Episode(source,
              Rollout::Start{saved.number, saved.scene, saved.first_frame,
                             static_cast<std::int64_t>(saved.edits.end_frame), saved.list_index},
              source_number) {
  edits_ = saved.edits;
}

std::string Episode::save() const {
  return wire::encode(Saved{Saved::present_version, number_, list_index_, static_cast<std::int64_t>(scene_),
                            static_cast<std::int64_t>(frames_.begin), edits_});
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

double Episode::seconds_before(std::uint64_t frame) const {
  const OpenSource& source = *source_->open;
  if (source.scenes.conventions.follows_l5kit) return source.spec.config.step_time;
  const auto times = source.scenes.frame_timestamp.rows(first_frame_row_ + frame - 1, first_frame_row_ + frame + 1);
  if (times[1] <= times[0]) return source.spec.config.step_time;
  return static_cast<double>(static_cast<std::uint64_t>(times[1]) - static_cast<std::uint64_t>(times[0])) / 1e9;
}

std::uint32_t Episode::track_of(std::int64_t track_id, std::uint64_t frame) const {
  if (track_id == ego_track_id) return ego_track_;
  const auto id = static_cast<std::uint64_t>(track_id);
  if (const auto stored = std::ranges::find(track_ids_, id); stored != track_ids_.end()) {
    return stored - track_ids_.begin();
  }
  const auto added = std::ranges::find(edits_.added_track_ids, id);
  if (added == edits_.added_track_ids.end()) {
    fail_input("{}: the scene has no track {}; give an id from agents(), or make a track with add_agents()",
               describe(frame), track_id);
  }
  return track_ids_.size() + (added - edits_.added_track_ids.begin());
}

std::int64_t Episode::id_of(std::uint32_t track) const {
  const std::size_t added = track - track_ids_.size();
  if (track >= track_ids_.size() && added >= edits_.added_track_ids.size()) {
    fail_system("{}: scene {} has no track {}, so its store is damaged; delete it",
                source_->open->scenes.folder.source(), scene_, track);
  }
  return static_cast<std::int64_t>(track < track_ids_.size() ? track_ids_[track] : edits_.added_track_ids[added]);
}

TrackRole Episode::role_of(std::uint32_t track) const {
  const OpenSource& source = *source_->open;
  if (!source.scenarios || track >= track_ids_.size()) return TrackRole::context;
  return source.scenarios->track_role[source.scenes.scene_tracks[scene_].begin + track];
}

std::uint32_t Episode::add_track() {
  // Only ids that are not negative as int64 count, so that a new one cannot be the ego's.
  std::uint64_t id = edits_.added_track_ids.empty() ? 1 : edits_.added_track_ids.back() + 1;
  for (const std::uint64_t stored : edits_.added_track_ids.empty() ? track_ids_ : std::span<const std::uint64_t>()) {
    if (stored < INT64_MAX - UINT32_MAX) id = std::max(id, stored + 1);
  }
  edits_.added_track_ids.push_back(id);
  return track_ids_.size() + edits_.added_track_ids.size() - 1;
}

const World& Episode::recorded_world() const {
  if (!recorded_world_) {
    const World world = source_->road().reader.world_around(first_frame_row_ + frames_.begin, {0, frames_.size() - 1});
    recorded_world_ = std::make_shared<const World>(world);
  }
  return *recorded_world_;
}

Pose Episode::ego_pose(std::uint64_t frame, Version version) const {
  if (version == Version::edited) {
    const auto edit = first_from(edits_.ego, frame);
    if (edit != edits_.ego.end() && edit->frame == frame) return {edit->x, edit->y, edit->yaw};
  }
  const EgoPose& stored = source_->open->scenes.frame_ego[first_frame_row_ + frame];
  return {stored.x, stored.y, stored.yaw};
}

Rollout::Ego Episode::ego(std::uint64_t frame, Version version) const {
  const Scenes& scenes = source_->open->scenes;
  const double z = scenes.frame_ego[first_frame_row_ + frame].z;
  Rollout::Ego ego{ego_pose(frame, version), std::isnan(z) ? 0 : z, scenes.conventions.ego_extent,
                   scenes.frame_timestamp[first_frame_row_ + frame]};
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

Velocity Episode::entry_velocity(std::uint64_t frame, std::uint32_t track) const {
  const World world = source_->reader.recording({first_frame_row_ + frame, first_frame_row_ + frame + 1});
  const std::optional<std::uint64_t> row = world.find_row(track, world.rows_in(frame));
  return row ? world.entry_velocity_of({false, *row}) : Velocity{};
}

const Agents& Episode::stored_agents(std::uint64_t frame) const {
  if (frame != read_frame_) {
    read_agents_ = source_->reader.agents_of({first_frame_row_ + frame, first_frame_row_ + frame + 1});
    read_frame_ = frame;
  }
  return read_agents_;
}

std::vector<AgentRow> Episode::rows(std::uint64_t frame, Version version) const {
  static const EpisodeEdits no_edits;
  const EpisodeEdits& edits = version == Version::edited ? edits_ : no_edits;
  std::vector<AgentRow> rows;
  edit_rows(stored_agents(frame), edits, changes_in(edits, frame), rows);
  return rows;
}

Agents Episode::agents(std::uint64_t frame, bool with_ego, AgentColumns& scratch) const {
  if (!with_ego && edits_.kept_tracks.empty() && changes_in(edits_, frame) == nullptr) return stored_agents(frame);
  scratch.clear();
  for (const AgentRow& row : rows(frame, Version::edited)) {
    if (row.track != ego_track_) scratch.append(row);
  }
  if (!with_ego) return scratch.view();
  if (const Rollout::Ego own = ego(frame, Version::edited); !std::isnan(own.pose.x)) {
    const Extent extent = {float(own.extent[0]), float(own.extent[1]), float(own.extent[2])};
    scratch.append(AgentRow{own.pose.x, own.pose.y, extent, static_cast<float>(own.pose.yaw), 1, ego_track_,
                            AgentRow::not_stored, AgentClass::car});
  }
  return scratch.view();
}

std::optional<AgentRow> Episode::find_row(std::uint64_t frame, std::uint32_t track, Version version) const {
  if (version == Version::edited) {
    const ChangedFrame* const changes = changes_in(edits_, frame);
    if (changes != nullptr) {
      const auto found = std::ranges::find(changes->rows, track, &AgentRow::track);
      if (found != changes->rows.end()) return *found;
    }
    if (is_removed(edits_, changes, track)) return std::nullopt;
  }
  const Agents& agents = stored_agents(frame);
  const std::size_t row = std::ranges::find(agents.tracks, track) - agents.tracks.begin();
  return row < agents.size() ? std::optional(row_of(agents, row, row)) : std::nullopt;
}

bool Episode::has_edited_row(std::uint64_t frame, std::uint32_t track) const {
  if (track == ego_track_) return std::ranges::binary_search(edits_.ego, frame, {}, &EgoEdit::frame);
  const ChangedFrame* const changes = changes_in(edits_, frame);
  return changes != nullptr && std::ranges::count(changes->rows, track, &AgentRow::track) > 0;
}

void Episode::set_ego(std::uint64_t frame, const Pose& pose) {
  auto place = first_from(edits_.ego, frame);
  if (place == edits_.ego.end() || place->frame != frame) place = edits_.ego.emplace(place);
  *place = {frame, pose.x, pose.y, pose.yaw};
}

ChangedFrame& Episode::changes_to(std::uint64_t frame) {
  const auto place = first_from(edits_.frames, frame);
  if (place != edits_.frames.end() && place->frame == frame) return *place;
  // A step mostly moves the same agents as the one before.
  const std::size_t expected = place != edits_.frames.begin() ? std::prev(place)->rows.size() : 0;
  ChangedFrame& changes = *edits_.frames.insert(place, {frame});
  changes.rows.reserve(expected);
  return changes;
}

void Episode::set_row(std::uint64_t frame, AgentRow row) {
  const auto shape = [](const AgentRow& one) { return std::tie(one.x, one.y, one.yaw, one.extent); };
  const std::optional<AgentRow> recorded = find_row(frame, row.track, Version::recorded);
  row.stored_row = recorded ? recorded->stored_row : AgentRow::not_stored;
  row.is_moved = recorded && shape(*recorded) != shape(row) ? 1 : 0;
  std::vector<AgentRow>& rows = changes_to(frame).rows;
  const auto place = std::ranges::find(rows, row.track, &AgentRow::track);
  (place != rows.end() ? *place : rows.emplace_back()) = row;
}

void Episode::remove_track(std::uint64_t frame, std::uint32_t track) {
  if (!find_row(frame, track, Version::edited)) return;
  ChangedFrame& changes = changes_to(frame);
  std::erase_if(changes.rows, [track](const AgentRow& row) { return row.track == track; });
  const auto place = std::ranges::lower_bound(changes.removed_tracks, track);
  if (place == changes.removed_tracks.end() || *place != track) changes.removed_tracks.insert(place, track);
}

void Episode::keep_tracks(std::vector<std::uint32_t> tracks) {
  tracks.push_back(ego_track_);  // So the list is never empty.
  std::ranges::sort(tracks);
  const auto is_other = [&tracks](std::uint32_t track) { return !std::ranges::binary_search(tracks, track); };
  for (ChangedFrame& changes : edits_.frames) {
    std::erase_if(changes.rows, [&](const AgentRow& row) { return is_other(row.track); });
  }
  if (edits_.kept_tracks.empty()) edits_.kept_tracks = tracks;
  std::erase_if(edits_.kept_tracks, is_other);
}

void Episode::forget_from(std::uint64_t frame) {
  edits_.ego.erase(first_from(edits_.ego, frame), edits_.ego.end());
  edits_.frames.erase(first_from(edits_.frames, frame), edits_.frames.end());
}

void Episode::cut(std::uint64_t end_frame) {
  frames_.end = edits_.end_frame = std::clamp(end_frame, frames_.begin + 1, frames_.end);
  forget_from(frames_.end);
}

void Episode::append_edits(std::uint64_t frame, std::string& bytes) const {
  const auto [before, after] = source_->reader.frames_seen(first_frame_row_ + frame);
  const Rows seen{frame - std::min(frame, before), frame + after + 1};
  wire::append(bytes, edits_.first_frame);
  wire::append(bytes, edits_.end_frame);
  append_within(bytes, edits_.ego, seen);
  append_within(bytes, edits_.frames, seen);
  wire::append(bytes, edits_.added_track_ids);
  wire::append(bytes, edits_.kept_tracks);
}

SampleRef Episode::sample_of(std::uint64_t frame, std::optional<std::uint32_t> track) const {
  return {
      .row = first_frame_row_ + frame, .source = source_number_, .ego = !track, .edits = {.track = track.value_or(0)}};
}

}  // namespace rasterfeed
