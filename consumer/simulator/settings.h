#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "consumer/simulator/terms.h"

namespace rasterfeed::sim {

/// A run of frames within which episodes may lie.
struct Stretch {
  std::int64_t scene_id;  ///< Counts through all sources of the dataset.
  std::int64_t source, scene;
  std::int64_t first_frame, end_frame;
};

enum class StartAt : std::uint8_t {
  first,    ///< As early in the scene as possible.
  random,   ///< Anywhere in any of the scene's stretches.
  present,  ///< At the frame that the scenario's benchmark predicts from. Without one, as `first`.
};

struct Starts {
  std::vector<Stretch> stretches;       ///< Ascending.
  std::vector<std::int64_t> scene_ids;  ///< The scenes that are chosen from, ascending. Each has a stretch.
  StartAt at = StartAt::first;
  std::int64_t frames = 0;   ///< An episode's length. With 0 it lasts until its stretch ends.
  std::int64_t lead_in = 0;  ///< So many of those frames lie before the first observation.
  /// Unless it is 0, this replaces the two above. An episode then lasts this long, or as long as its stretch allows,
  /// and begins after a second of recorded past if it can.
  double seconds = 0;
};

/// Which agents take actions. They are chosen when an episode begins.
enum class Control : std::uint8_t {
  ego,
  scored,    ///< The tracks that the source marks for prediction.
  vehicles,  ///< The ego, and the cars, buses, trucks and the like. With paths, only those that go somewhere.
  mask,      ///< The tracks that Settings::masks marks.
};

/// What moves the agents that take no actions.
enum class Others : std::uint8_t { replay, idm };

struct Settings {
  std::int64_t episodes = 1;
  std::int64_t agents = 1;  ///< The most that are controlled in one episode.
  Starts starts;
  Control control = Control::ego;
  std::vector<std::vector<bool>> masks = {};  ///< For each listed source, a flag for each track of all its scenes.
  bool has_paths = false;                     ///< Goals, progress, the expert and IDM need the recorded paths.
  Others others = Others::replay;
  std::int64_t most_steps = 0;  ///< Truncates episodes, unless it is 0.
  bool hide_past = false;
  /// As l5kit's disable_new_agents: removes all agents but the cars that are this near in the first frame.
  std::optional<double> only_cars_within = {};
  TermSet terms = {};  ///< Those that every step measures.
};

}  // namespace rasterfeed::sim
