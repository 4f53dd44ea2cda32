#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "consumer/simulator/terms.h"
#include "consumer/simulator/traffic.h"
#include "rasterfeed/agent.h"

/// The simulator's state is made of plain values, because a step is undone by going back to a copy. Whatever is large
/// and constant during an episode belongs behind a shared pointer.
namespace rasterfeed {
class Episode;
}

namespace rasterfeed::sim {

class Paths;

inline constexpr std::int64_t random_scene = -1;

constexpr bool is_motor_vehicle(AgentClass kind) {
  using enum AgentClass;
  return (kind >= car && kind <= other_vehicle) || kind == motorcycle || kind == motorcyclist;
}

struct Motion {
  Pose pose;
  double speed = 0;  ///< In m/s. It is negative in reverse.
};

/// An agent that takes actions. It keeps the size and the class that it had when the episode began.
struct ControlledAgent {
  std::uint32_t track;    ///< As the Episode numbers tracks.
  std::int64_t track_id;  ///< -1 for the ego.
  std::array<float, 3> extent;
  AgentClass agent_class;
  const Path* path = nullptr;  ///< One of the episode's paths, if it has them.

  bool has_finished = false;  ///< It takes no more actions, but still has a sample in this frame.
  bool is_active = true;      ///< False from the step after it has finished.
  bool has_reached_goal = false;
  double metres = 0;  ///< Along its path.
  /// The place on its path at which it crossed a stop line on red, while it still has to turn right.
  std::optional<double> red_line = {};
  /// How fast it slid to its left in the latest step and in the one before, in m/s. A bicycle does not slide.
  double slide = 0, slide_before = 0;
  Motion now = {};
  Motion before = {};  ///< One frame earlier. In an episode's first frame it is as recorded, or else as `now`.
  Pose recorded = {};  ///< Where the recording has it in this frame, or NaN.
  Terms terms = {};    ///< Of the step into this frame.
};

struct EpisodeState {
  std::shared_ptr<Episode> episode;  ///< The scene with all moves so far. Null before the first reset.
  std::int64_t scene_id = 0;
  std::uint64_t frame = 0;  ///< This and the next count from the stored scene's first frame.
  std::uint64_t last_frame = 0;
  std::vector<ControlledAgent> agents;
  std::shared_ptr<const Paths> paths;  ///< Null unless the settings ask for them.
  Traffic traffic;

  bool has_stepped = false;  ///< False until the episode's first step.
  bool has_ended = false;
  TermSet measured = {};  ///< The agents' terms that are up to date.

  // These two outlast the episode.
  std::uint64_t random_key = 0;  ///< Chooses the next episode.
  std::int64_t next_scene_id = random_scene;
};

}  // namespace rasterfeed::sim
