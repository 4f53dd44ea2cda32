// Each function here checks all its arguments before it changes anything.
#include <map>

#include "common/base/limits.h"
#include "consumer/rollout/agent_checks.h"
#include "consumer/rollout/rollout_impl.h"

namespace rasterfeed {
namespace {

using Version = Rollout::Version;

/// An edit that has passed the checks.
struct CheckedEdit {
  Episode* episode;
  std::uint64_t frame;
  Pose pose;
  std::optional<AgentRow> row;  ///< Empty for the ego.
};

/// The track's row in the nearest earlier frame that has one, or else in the nearest later one. A track that was
/// removed from all of them is looked for as it was recorded.
std::optional<AgentRow> nearest_row(const Episode& episode, std::uint64_t frame, std::uint32_t track) {
  for (const Version version : {Version::edited, Version::recorded}) {
    for (std::uint64_t other = frame + 1; other-- > episode.frames().begin;) {
      if (const auto row = episode.find_row(other, track, version)) return row;
    }
    for (std::uint64_t other = frame + 1; other < episode.frames().end; ++other) {
      if (const auto row = episode.find_row(other, track, version)) return row;
    }
  }
  return std::nullopt;
}

/// How many rows one call adds to each frame.
using AddedRows = std::map<std::pair<const Episode*, std::uint64_t>, std::size_t>;

CheckedEdit check_edit(Episode& episode, const Rollout::Edit& edit, bool is_new_track, AddedRows& added) {
  const std::uint64_t frame = episode.frame_of(edit.frame);
  const auto refuse_if = [&](const std::string& fault) {
    if (fault.empty()) return;
    fail_input("{}: {} {}", episode.describe(frame), is_new_track ? "a new agent" : name_of_track(edit.track_id),
               fault);
  };
  refuse_if(fault_of(edit.pose));
  refuse_if(fault_of_distance(episode, frame, edit.pose));

  const std::uint32_t track = is_new_track ? no_track : episode.track_of(edit.track_id, frame);
  if (!is_new_track && track == episode.ego_track()) {
    if (edit.extent || edit.agent_class || edit.probability) refuse_if("keeps its size and class; give only its pose");
    require_ego(*episode.source().open, episode.scene());
    return {&episode, frame, edit.pose, std::nullopt};
  }

  const std::optional<AgentRow> present = is_new_track ? std::nullopt : episode.find_row(frame, track, Version::edited);
  const bool is_described = is_new_track || (edit.extent && edit.agent_class);
  const std::optional<AgentRow> model = present || is_described ? present : nearest_row(episode, frame, track);
  if (!edit.extent && !model) refuse_if("has no known size; give its extent");
  Agent agent{.pose = edit.pose,
              .extent = edit.extent ? *edit.extent : model.value().extent,
              .agent_class = edit.agent_class.value_or(model ? model->agent_class : AgentClass::car)};
  agent.probability =
      edit.probability.value_or(present && present->agent_class == agent.agent_class ? present->probability : 1);
  refuse_if(fault_of(agent));
  if (!present && episode.rows(frame, Version::edited).size() + ++added[{&episode, frame}] > limits::agents_a_frame) {
    refuse_if(fmt::format("finds the frame full; a frame may have {} agents", limits::agents_a_frame));
  }
  return {&episode, frame, edit.pose,
          AgentRow{edit.pose.x, edit.pose.y, agent.extent, static_cast<float>(edit.pose.yaw), agent.probability, track,
                   AgentRow::not_stored, agent.agent_class}};
}

std::vector<CheckedEdit> check_edits(Rollout::Impl& rollout, std::span<const Rollout::Edit> edits,
                                     bool are_new_tracks) {
  AddedRows added;
  std::vector<CheckedEdit> checked;
  checked.reserve(edits.size());
  for (const Rollout::Edit& edit : edits)
    checked.push_back(check_edit(rollout.episode_at(edit.episode), edit, are_new_tracks, added));
  return checked;
}

}  // namespace

void Rollout::set_poses(std::span<const Edit> edits) {
  const auto lock = impl_->use();
  for (const auto& [episode, frame, pose, row] : check_edits(*impl_, edits, false)) {
    if (impl_->ahead && (!row || frame <= episode->frames().begin + impl_->ahead->step)) impl_->cancel_ahead();
    row ? episode->set_row(frame, *row) : episode->set_ego(frame, pose);
  }
}

std::vector<std::int64_t> Rollout::add_agents(std::span<const Edit> edits) {
  const auto lock = impl_->use();
  impl_->cancel_ahead();
  std::vector<std::int64_t> ids;
  for (const CheckedEdit& edit : check_edits(*impl_, edits, true)) {
    AgentRow row = edit.row.value();
    row.track = edit.episode->add_track();
    edit.episode->set_row(edit.frame, row);
    ids.push_back(edit.episode->id_of(row.track));
  }
  return ids;
}

void Rollout::remove_agents(std::span<const Removal> removals) {
  const auto lock = impl_->use();
  impl_->cancel_ahead();
  std::vector<std::tuple<Episode*, std::uint32_t, Rows>> checked;
  for (const Removal& removal : removals) {
    Episode& episode = impl_->episode_at(removal.episode);
    const std::uint64_t first = episode.frame_of(removal.first_frame);
    const std::uint32_t track = episode.track_of(removal.track_id, first);
    if (track == episode.ego_track())
      fail_input("{}: the ego cannot be removed; leave it out", episode.describe(first));
    const std::int64_t end = removal.end_frame.value_or(episode.frames().size());
    if (end < removal.first_frame || end > static_cast<std::int64_t>(episode.frames().size())) {
      fail_input("{}: the removal of track {} ends before step {}; give an end from {} to {}", episode.describe(first),
                 removal.track_id, end, removal.first_frame, episode.frames().size());
    }
    checked.emplace_back(&episode, track, Rows{first, episode.frames().begin + end});
  }
  for (const auto& [episode, track, frames] : checked) {
    for (std::uint64_t frame = frames.begin; frame < frames.end; ++frame) episode->remove_track(frame, track);
  }
}

void Rollout::keep_agents(std::int64_t number, std::span<const std::int64_t> track_ids) {
  const auto lock = impl_->use();
  Episode& episode = impl_->episode_at(number);
  std::vector<std::uint32_t> kept;
  for (const std::int64_t id : track_ids) kept.push_back(episode.track_of(id, episode.frames().begin));
  impl_->cancel_ahead();
  episode.keep_tracks(std::move(kept));
}

}  // namespace rasterfeed
