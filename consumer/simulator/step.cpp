#include "consumer/simulator/step.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "common/base/random.h"
#include "consumer/rollout/agent_checks.h"
#include "consumer/simulator/contact.h"
#include "consumer/simulator/control.h"
#include "consumer/simulator/frame_rules.h"
#include "consumer/simulator/geometry.h"
#include "consumer/simulator/journey.h"
#include "consumer/simulator/nearby_cars.h"
#include "consumer/simulator/path.h"
#include "consumer/simulator/starts.h"

namespace rasterfeed::sim {
namespace {

/// Returns false if the scene has no frames for an episode, or no agent to control in those that were chosen.
bool try_to_begin(EpisodeState& state, std::int64_t number, std::int64_t scene_id, const Settings& settings,
                  const Rollout::Impl& rollout) {
  const std::span<const Stretch> stretches = stretches_of(settings.starts, scene_id);
  if (stretches.empty()) return false;
  const std::int64_t list_index = stretches.front().source;
  const std::uint32_t source_number = rollout.dataset->listed[list_index].number;
  const RolloutSource& source = *rollout.sources[source_number];
  state.random_key = mix(state.random_key);
  const std::optional<Rows> frames =
      choose_frames(*source.open, stretches, settings.starts, settings.control == Control::ego, state.random_key);
  if (!frames) return false;

  const Rollout::Start start{.episode = number,
                             .scene = stretches.front().scene,
                             .first_frame = static_cast<std::int64_t>(frames->begin),
                             .end_frame = static_cast<std::int64_t>(frames->end),
                             .source = list_index,
                             .hide_past = settings.hide_past};
  state.episode = std::make_shared<Episode>(source, start, source_number);
  if (const std::optional<double> metres = settings.only_cars_within) {
    state.episode->keep_tracks(cars_near_ego(*state.episode, frames->begin, *metres));
  }
  state.scene_id = scene_id;
  state.frame = frames->begin + settings.starts.lead_in;
  state.last_frame = frames->end - 1;
  if (settings.most_steps > 0) state.last_frame = std::min(state.last_frame, state.frame + settings.most_steps);
  if (settings.has_paths) {
    using enum Paths::Of;
    const Paths::Of tracks = settings.others == Others::idm     ? all
                             : settings.control == Control::ego ? ego
                                                                : first_frame;
    state.paths = std::make_shared<const Paths>(*state.episode, Rows{state.frame, state.last_frame + 1}, tracks);
  }
  state.agents = choose_agents(state, settings);
  if (settings.others == Others::idm) state.traffic = Traffic(state);
  state.has_stepped = state.has_ended = false;
  state.measured = {};
  return !state.agents.empty();
}

[[noreturn]] void refuse_start(std::string_view who_has, const Settings& settings) {
  const Starts& starts = settings.starts;
  if (settings.control != Control::ego) {
    fail_input("{} an agent to control where an episode would begin; choose other scenes, or control other agents",
               who_has);
  }
  if (starts.seconds > 0) fail_input("{} an ego; choose other scenes, or control other agents", who_has);
  fail_input("{} the ego in {}{}; change where episodes start, or how long they last", who_has,
             starts.frames == 0 ? "all frames" : fmt::format("{} frames in a row", starts.frames),
             starts.at == StartAt::first ? " from the start on" : "");
}

/// How far a step went to the left of the arc that its yaws describe.
double metres_aside(const Pose& from, const Pose& to) {
  return cross(direction_of(from.yaw + wrapped(to.yaw - from.yaw) / 2), position_of(to) - position_of(from));
}

/// The furthest that an agent with a path was off the road. A long step is also tested on its way, or it could cut
/// across a block.
double off_road_on_the_way(ControlledAgent& agent, const FrameRules& rules) {
  constexpr double stride_metres = 5;
  constexpr double most_parts = 64;
  const auto off_road_at = [&](const Pose& pose, double along) {
    const double metres = rules.off_road(agent.track, {position_of(pose), pose.yaw, agent.extent[0], agent.extent[1]});
    return metres > 0 ? std::min(metres, beyond_recorded_ground(*agent.path, along, pose, agent.extent[0])) : metres;
  };
  const double length = norm(position_of(agent.now.pose) - position_of(agent.before.pose));
  const int parts = static_cast<int>(std::min(std::ceil(length / stride_metres), most_parts));
  double furthest = off_road_at(agent.now.pose, agent.metres);
  for (int part = 1; part < parts; ++part) {
    const double share = static_cast<double>(part) / parts;
    const double along = agent.metres - (1 - share) * agent.terms[Term::progress];
    furthest = std::max(furthest, off_road_at(pose_between(agent.before.pose, agent.now.pose, share), along));
  }
  return furthest;
}

void place(Episode& episode, std::uint64_t frame, const ControlledAgent& agent) {
  const Pose& pose = agent.now.pose;
  std::string fault = fault_of(pose);
  if (fault.empty()) fault = fault_of_distance(episode, frame, pose);
  if (!fault.empty()) fail_input("{}: {} {}", episode.describe(frame), name_of_track(agent.track_id), fault);
  if (agent.track == episode.ego_track()) return episode.set_ego(frame, pose);
  episode.set_row(frame, {pose.x, pose.y, agent.extent, static_cast<float>(pose.yaw), 1, agent.track,
                          AgentRow::not_stored, agent.agent_class});
}

}  // namespace

void begin(EpisodeState& state, std::int64_t number, std::int64_t scene_id, const Settings& settings,
           const Rollout::Impl& rollout) {
  const std::vector<std::int64_t>& scene_ids = settings.starts.scene_ids;
  const auto try_scene = [&](std::int64_t id) { return try_to_begin(state, number, id, settings, rollout); };
  if (scene_id == random_scene && state.next_scene_id != random_scene) {
    scene_id = *std::lower_bound(scene_ids.begin(), scene_ids.end() - 1, state.next_scene_id);
    state.next_scene_id = scene_id + 1;
  }
  constexpr int most_random_tries = 100;
  if (scene_id != random_scene) {
    const bool may_find_other_agents = settings.starts.at == StartAt::random && settings.control != Control::ego;
    for (int tries = may_find_other_agents ? most_random_tries : 1; tries > 0; --tries) {
      if (try_scene(scene_id)) return;
    }
    refuse_start(fmt::format("scene {} does not have", scene_id), settings);
  }
  // Where nearly all scenes are unfit, chance may miss the others. The search then goes through all of them.
  std::size_t chosen = 0;
  for (std::size_t tries = 0; tries < most_random_tries + scene_ids.size(); ++tries) {
    state.random_key = mix(state.random_key);
    chosen = (tries < most_random_tries ? state.random_key : chosen + 1) % scene_ids.size();
    if (try_scene(scene_ids[chosen])) return;
  }
  refuse_start("no scene has", settings);
}

void advance(EpisodeState& state, Dynamics dynamics, std::span<const double> actions) {
  Episode& episode = *state.episode;
  const std::uint64_t frame = ++state.frame;
  const double seconds = episode.seconds_before(frame);
  const std::size_t size = action_size(dynamics);
  state.traffic.advance(state);
  for (std::size_t i = 0; i < state.agents.size(); ++i) {
    ControlledAgent& agent = state.agents[i];
    agent.before = agent.now;
    agent.recorded = recorded_pose(episode, agent.track, frame);
    agent.terms = {};
    agent.is_active = !agent.has_finished;
    if (agent.is_active) {
      const std::span<const double> action = actions.subspan(i * size, size);
      if (!std::ranges::all_of(action, [](double value) { return std::isfinite(value); })) {
        fail_input("{}: the action of {} is ({}); give finite numbers", episode.describe(frame),
                   name_of_track(agent.track_id), fmt::join(action, ", "));
      }
      agent.now = after_action(dynamics, agent, action, seconds);
      place(episode, frame, agent);
      if (agent.path == nullptr) continue;
      follow_path(agent, frame);
      agent.slide_before = agent.slide;
      agent.slide = dynamics == Dynamics::bicycle ? 0 : metres_aside(agent.before.pose, agent.now.pose) / seconds;
    } else if (agent.track == episode.ego_track()) {
      agent.now.speed = 0;  // A scene cannot lose its ego, so it stands.
      place(episode, frame, agent);
    } else {
      episode.remove_track(frame, agent.track);
    }
  }
  state.has_stepped = true;
  state.has_ended = frame == state.last_frame;
  state.measured = {};
}

void measure(EpisodeState& state, TermSet terms) {
  terms &= ~state.measured;
  if (!state.has_stepped || terms.none()) return;
  const auto wants = [terms](Term term) { return terms[index_of(term)]; };
  const Episode& episode = *state.episode;
  const double seconds = episode.seconds_before(state.frame);
  FrameRules rules(episode, state.frame, FrameRules::Obstacles::observed);
  for (ControlledAgent& agent : state.agents) {
    if (!agent.is_active) continue;
    const auto [x, y, yaw] = agent.now.pose;
    const rules::Vehicle vehicle{{x, y}, yaw, agent.extent[0], agent.extent[1]};
    if (wants(Term::collision) && agent.path != nullptr) {
      const std::optional<rules::Side> side = contact_of(state, agent, rules);
      agent.terms[Term::collision] = side ? static_cast<int>(*side) : -1;
    } else if (wants(Term::collision)) {
      const auto hit = rules.collision(agent.track, vehicle);
      agent.terms[Term::collision] = hit ? static_cast<int>(hit->side) : -1;
    }
    if (wants(Term::comfort)) agent.terms[Term::comfort] = discomfort(agent, seconds);
    if (!is_motor_vehicle(agent.agent_class)) continue;  // Others may use the pavement, and have lights of their own.
    const Point from{agent.before.pose.x, agent.before.pose.y};
    if (wants(Term::off_road)) {
      agent.terms[Term::off_road] =
          agent.path != nullptr ? off_road_on_the_way(agent, rules) : rules.off_road(agent.track, vehicle);
    }
    if (wants(Term::red_light)) {
      double& runs = agent.terms[Term::red_light] = rules.red_light(agent.track, from, {x, y});
      if (agent.path != nullptr && !std::isnan(runs))
        runs = owes_red_light(episode.recorded_world(), agent, runs > 0) ? 1 : 0;
    }
    if (wants(Term::wrong_way)) agent.terms[Term::wrong_way] = rules.wrong_way(agent.track, from, vehicle);
  }
  state.measured |= terms;
}

}  // namespace rasterfeed::sim
