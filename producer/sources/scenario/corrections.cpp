#include "producer/sources/scenario/corrections.h"

#include <algorithm>
#include <cmath>

namespace rasterfeed {
namespace {

void keep_as_attribute(std::string name, std::int64_t recorded, Scenario& scenario) {
  scenario.attributes.push_back({std::move(name), {AttributeScope::scene, AttributeType::integer}, {recorded}, {}});
}

}  // namespace

RawState as_raw_state(const TrackState& state, const StateDetail& detail, std::uint32_t track, std::uint32_t frame,
                      bool valid) {
  return {track,
          frame,
          state.x,
          state.y,
          detail.z,
          float(state.length),
          float(state.width),
          float(state.height),
          float(state.yaw),
          detail.velocity.x,
          detail.velocity.y,
          valid ? 1U : 0U};
}

void move_ahead(TrackState& state, double metres) {
  // Leave the position alone, so that the error about this yaw shows the file's own values.
  if (!std::isfinite(state.yaw)) return;
  state.x += metres * std::cos(state.yaw);
  state.y += metres * std::sin(state.yaw);
}

void score_road_users(Scenario& scenario) {
  for (ScenarioTrack& track : scenario.tracks) {
    if (track.agent_class >= AgentClass::car) track.role = TrackRole::scored;
  }
}

void drop_unset_present(Scenario& scenario) {
  if (scenario.present == 0 && scenario.timestamps.size() > 1) {
    keep_as_attribute("current_time_index", 0, scenario);
    scenario.present = no_frame;
  }
  const auto is_context = [](const ScenarioTrack& track) { return track.role == TrackRole::context; };
  if (scenario.present == no_frame && std::ranges::all_of(scenario.tracks, is_context)) score_road_users(scenario);
}

void drop_empty_future(Scenario& scenario) {
  if (scenario.present == no_frame) return;
  std::uint32_t last = scenario.present;
  for (const ScenarioTrack& track : scenario.tracks)
    last = track.frames.empty() ? last : std::max(last, track.frames.back());
  if (last + 1 == scenario.timestamps.size()) return;
  keep_as_attribute("track_length", std::ssize(scenario.timestamps), scenario);
  scenario.timestamps.resize(last + 1);
}

}  // namespace rasterfeed
