#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "rasterfeed/rollout.h"

namespace rasterfeed {

class Episode;

/// What the simulator and the Python package's loops need of a rollout. This header is not installed.
struct RASTERFEED_API RolloutInternals {
  static Rollout::Impl& impl(const Rollout& rollout) { return *rollout.impl_; }

  /// From now on, a batch's scene_index counts through all sources. `data_roots` has each listed source's data folder,
  /// in which the rules look for Lyft's map. Call this before any other function.
  static void serve_loops(const Rollout& rollout, std::vector<std::filesystem::path> data_roots);
  /// Ends the renderers and the threads. They start again when they are needed.
  static void rest(const Rollout& rollout);

  /// As Rollout::draw(), for subjects of one step. The renderers then go on to every episode's ego in that step, if its
  /// sample cannot show where those subjects move next. So they have work while the caller's model runs.
  static Batch draw_before_egos(const Rollout& rollout, std::span<const Rollout::Subject> subjects);

  /// An episode outlives its number, and the rollout.
  static std::shared_ptr<Episode> episode(const Rollout& rollout, std::int64_t number);
  /// Makes these the rollout's only episodes, numbered from 0. They must be of the same dataset.
  static void set_episodes(const Rollout& rollout, std::vector<std::shared_ptr<Episode>> episodes);
  /// Takes the result of Episode::save().
  static std::shared_ptr<Episode> restore(const Rollout& rollout, std::string_view saved);
};

}  // namespace rasterfeed
