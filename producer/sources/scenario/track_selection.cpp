#include "producer/sources/scenario/track_selection.h"

#include <algorithm>

#include "common/store/frame_rate.h"
#include "common/store/scenario_columns.h"
#include "producer/sources/store/in_order.h"

namespace rasterfeed {
namespace {

constexpr std::uint64_t selections_a_task = 64;

/// For each agent row of a scene, counts the consecutive frames before it, or after it, in which its track has a state.
std::vector<std::uint32_t> unbroken_frames(const Scenes& scenes, std::uint64_t scene, bool after) {
  struct Run {
    std::uint64_t next_step = 0;
    std::uint32_t length = 0;
  };
  const Rows frames = scenes.scene_frames[scene];
  const Rows agents = scenes.scene_agents[scene];
  const auto tracks = scenes.agent_track.rows(agents.begin, agents.end);
  std::vector<Run> runs(scenes.scene_tracks[scene].size());
  std::vector<std::uint32_t> counts(agents.size());
  for (std::uint64_t step = 0; step < frames.size(); ++step) {
    const Rows rows = scenes.frame_agents[after ? frames.end - 1 - step : frames.begin + step];
    for (std::uint64_t row = rows.begin - agents.begin; row < rows.end - agents.begin; ++row) {
      Run& run = runs.at(tracks[row]);
      counts[row] = run.next_step == step ? run.length : 0;
      run = {step + 1, counts[row] + 1};
    }
  }
  return counts;
}

/// For each track of a scene, the agent row before which it still has a state `seconds` later or more.
std::vector<std::uint64_t> ends_of_rows_seen_after(const Scenes& scenes, std::uint64_t scene, double seconds) {
  const Rows frames = scenes.scene_frames[scene];
  const std::uint64_t gap = frames_lasting(scenes, scene, seconds);
  std::vector<std::uint64_t> ends(scenes.scene_tracks[scene].size());
  for (std::uint64_t frame = frames.begin + gap; frame < frames.end; ++frame) {
    const std::uint64_t end = scenes.frame_agents[frame - gap].end;
    for (const std::uint32_t track : scenes.agent_track.rows(scenes.frame_agents[frame])) ends.at(track) = end;
  }
  return ends;
}

void select_in(const Scenes& scenes, const ScenarioColumns& columns, std::uint64_t scene, const SelectionRule& rule,
               std::vector<std::uint64_t>& selected) {
  const Rows frames = scenes.scene_frames[scene];
  const Rows agents = scenes.scene_agents[scene];
  const std::uint32_t present = columns.scene_present[scene];
  std::uint64_t chop_frames = rule.chop_frames;
  if (chop_frames != 0 && rule.whole_future > 0) {
    const auto frame = present_with_future(scenes, scene, present, chop_frames - 1, rule.whole_future);
    if (!frame) return;
    chop_frames = *frame + 1;
  }
  if (frames.size() < chop_frames) {
    fail_input("{}: scenario {} has {} frames, so it cannot be chopped after {}; chop earlier", scenes.folder.source(),
               columns.scene_name[scene], frames.size(), rule.chop_frames);
  }
  const bool at_present = present != no_frame && rule.every_frame == 0 && rule.chop_frames == 0;
  Rows candidates = at_present ? scenes.frame_agents[frames.begin + present] : agents;
  if (chop_frames != 0) candidates = scenes.frame_agents[frames.begin + chop_frames - 1];

  const std::uint32_t history = at_present ? rule.min_present_history : rule.min_frame_history;
  const std::uint32_t future = at_present ? rule.min_present_future : rule.min_frame_future;
  const auto before = history > 0 ? unbroken_frames(scenes, scene, false) : std::vector<std::uint32_t>();
  const auto after = future > 0 ? unbroken_frames(scenes, scene, true) : std::vector<std::uint32_t>();
  const auto ends =
      rule.seen_after > 0 ? ends_of_rows_seen_after(scenes, scene, rule.seen_after) : std::vector<std::uint64_t>();
  const std::uint64_t first_track = scenes.scene_tracks[scene].begin;
  const bool takes_focal =
      rule.prefers_focal != 0 &&
      std::ranges::count(columns.track_role.rows(scenes.scene_tracks[scene]), TrackRole::focal) > 0;
  const TrackRole least_role = takes_focal ? TrackRole::focal : rule.least_role;
  for (std::uint64_t row = candidates.begin; row < candidates.end; ++row) {
    if (columns.track_role[first_track + scenes.agent_track[row]] < least_role) continue;
    if (rule.seen_after > 0 && row >= ends.at(scenes.agent_track[row])) continue;
    if ((history == 0 || before[row - agents.begin] >= history) &&
        (future == 0 || after[row - agents.begin] >= future)) {
      selected.push_back(row);
    }
  }
}

void require_role(const Scenes& scenes, const ScenarioColumns& columns, TrackRole least) {
  if (least == TrackRole::context) return;
  for (std::uint64_t track = 0; track < columns.track_role.size(); ++track) {
    if (columns.track_role[track] >= least) return;
  }
  const bool focal = least == TrackRole::focal;
  fail_input("{}: no track is marked as {}; set tracks (--tracks) to {}, or write `subjects: all` in a scene spec",
             scenes.folder.source(), focal ? "focal" : "scored", focal ? "scored or all" : "all");
}

}  // namespace

void select_tracks(const Scenes& scenes, const SelectionRule& rule, ColumnWriter& writer) {
  const ScenarioColumns columns(scenes.folder);
  const std::uint64_t count = scenes.scene_frames.size();
  if (count > 0) require_role(scenes, columns, rule.least_role);
  const auto select = [&](std::size_t task) {
    std::vector<std::uint64_t> selected;
    const std::uint64_t first = task * selections_a_task;
    const std::uint64_t end = std::min(count, first + selections_a_task);
    for (std::uint64_t scene = first; scene < end; ++scene) select_in(scenes, columns, scene, rule, selected);
    // The pages of some earlier scenes are released too, because a page fault also maps the pages around it.
    const std::uint64_t margin = std::min(first, 2 * selections_a_task);
    scenes.agent_track.advise(Paging::let_go, scenes.scene_agents[first - margin].begin,
                              scenes.scene_agents[end - 1].end);
    return selected;
  };
  const auto append = [&writer](const std::vector<std::uint64_t>& rows) { writer.append("agent_row", rows); };
  append({});
  make_in_order("selecting agents", (count + selections_a_task - 1) / selections_a_task, select, append);
}

}  // namespace rasterfeed
