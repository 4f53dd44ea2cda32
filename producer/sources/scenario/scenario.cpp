#include "producer/sources/scenario/scenario.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "common/base/limits.h"

namespace rasterfeed {
namespace {

void check_name(std::string_view field, const std::string& name) {
  if (name.empty() || name.size() > limits::name_bytes) {
    fail_input("{} has {} bytes, and must have 1 to {}", field, name.size(), limits::name_bytes);
  }
}

void check_frames(const Scenario& scenario) {
  const auto& times = scenario.timestamps;
  if (times.empty() || times.size() > limits::rows_a_scene) {
    fail_input("there are {} timestamps, and must be 1 to {}", times.size(), limits::rows_a_scene);
  }
  if (const auto stall = std::ranges::adjacent_find(times, std::greater_equal()); stall != times.end()) {
    fail_input("timestamps must rise, but frame {} has {} ns, and the next {}", stall - times.begin(), *stall,
               stall[1]);
  }
  if (scenario.present != no_frame && scenario.present >= times.size()) {
    fail_input("the present frame is {}, but there are {} frames", scenario.present, times.size());
  }
}

void check_state(const ScenarioTrack& track, std::size_t i) {
  const auto [x, y, yaw, length, width, height] = track.states[i];
  if (!is_on_earth(x, y) || !(std::abs(yaw) <= 1e6)) {
    fail_input("track '{}' has the position ({}, {}) and the yaw {} in frame {}, which is not finite or too large",
               track.name, x, y, yaw, track.frames[i]);
  }
  for (const double side : {length, width, height}) {
    if (side >= 0 && side <= limits::box_metres) continue;
    fail_input("track '{}' has the extent ({}, {}, {}) in frame {}, and each must be 0 to {} m", track.name, length,
               width, height, track.frames[i], limits::box_metres);
  }
}

void check_tracks(const Scenario& scenario) {
  std::unordered_set<std::string_view> names;
  std::vector<std::uint32_t> agents(scenario.timestamps.size());
  std::size_t rows = 0;
  for (const ScenarioTrack& track : scenario.tracks) {
    check_name("a track's id", track.name);
    if (!names.insert(track.name).second) fail_input("two tracks have the id '{}'", track.name);
    const auto is_outside = [&agents](std::uint32_t frame) { return frame >= agents.size(); };
    if (track.frames.size() != track.states.size() || std::ranges::any_of(track.frames, is_outside)) {
      fail_input("track '{}' has states outside the scenario's {} frames", track.name, agents.size());
    }
    for (std::size_t i = 0; i < track.states.size(); ++i) {
      check_state(track, i);
      ++agents[track.frames[i]];
      if (agents[track.frames[i]] > limits::agents_a_frame) {
        fail_input("frame {} has over {} agents, which is the limit", track.frames[i], limits::agents_a_frame);
      }
    }
    rows += track.states.size();
  }
  if (rows > limits::rows_a_scene)
    fail_input("the tracks have {} states, and the limit is {}", rows, limits::rows_a_scene);
}

void check_signals(const Scenario& scenario) {
  if (scenario.lights.size() > most_lights_a_scene) {
    fail_input("{} lanes have signals, and the limit is {}", scenario.lights.size(), most_lights_a_scene);
  }
  for (const ScenarioSignal& one : scenario.signals) {
    if (one.signal.light >= scenario.lights.size()) fail_input("a signal of frame {} names no lane", one.frame);
  }
}

}  // namespace

void check_scenario(const Scenario& scenario) {
  check_name("the scenario's id", scenario.name);
  if (scenario.host.size() > host_id_bytes) {
    fail_input("the host has {} bytes, and the limit is {}", scenario.host.size(), host_id_bytes);
  }
  check_frames(scenario);
  check_tracks(scenario);
  check_signals(scenario);
}

}  // namespace rasterfeed
