#pragma once

#include <functional>
#include <mutex>
#include <span>

#include "consumer/simulator/dynamics.h"
#include "consumer/simulator/settings.h"
#include "rasterfeed/rollout.h"

namespace rasterfeed::sim {

/// Steps many episodes side by side, on all cores. It draws through a rollout, whose own episodes it leaves alone. This
/// header is not installed.
///
/// A user's reward and the wait for the next batch lie between a step and its end, and either may fail. So changes are
/// provisional: commit() keeps them, and undo() goes back to the last commit. A call that throws has already done that.
///
/// An array of agents has `settings().agents` places for each episode, of which an episode may use only the first.
class RASTERFEED_API Simulator {
 public:
  Simulator(Rollout rollout, Settings settings);

  const Settings& settings() const { return settings_; }
  /// Hold the lock of use() while reading them.
  std::span<const EpisodeState> states() const { return states_; }
  /// Throws unless that episode has begun.
  const EpisodeState& state_of(std::int64_t episode) const;
  std::unique_lock<std::recursive_mutex> use() const;

  /// Begins these episodes in these scenes, any of which may be `random_scene`. A seed decides these and all later
  /// random choices of those episodes.
  void reset(std::span<const std::int64_t> episodes, std::span<const std::int64_t> scene_ids,
             std::optional<std::uint64_t> seed);
  /// From their next resets on, these episodes go through the scenes in order, beginning with these.
  void set_next_scenes(std::span<const std::int64_t> episodes, std::span<const std::int64_t> scene_ids);

  /// Resets the episodes that have ended. In the others it applies the actions, and measures the terms.
  void step(Dynamics dynamics, std::span<const double> actions);
  /// Measures these terms of the latest step too, and of every later one.
  void measure(TermSet terms);
  /// Ends the episodes whose flag is set.
  void end(std::span<const bool> episodes);
  /// The agents whose flag is set take no more actions. They still have a sample in this frame, and are absent from
  /// later ones. An episode ends when its last agent retires.
  void retire(std::span<const bool> agents);

  void commit();
  void undo();

  /// A sample for each active agent of these episodes, in their order. With `padded`, the arrays on the CPU have
  /// `settings().agents` rows for each episode, and the rows of other agents are zeros.
  Batch draw(std::span<const std::int64_t> episodes, bool padded = false);

  /// Fills an array of agents with the actions that follow the recording. The settings must ask for paths.
  void expert_actions(Dynamics dynamics, std::span<float> actions);

 private:
  /// Calls `change(state, i)` on all cores, for the episode `number_of(i)` and each i below `count`.
  void change_each(std::size_t count, const std::function<std::size_t(std::size_t)>& number_of,
                   const std::function<void(EpisodeState&, std::size_t)>& change);
  /// Saves the state, if this is its first change since the last commit.
  EpisodeState& to_change(std::size_t number);
  void check_numbers(std::span<const std::int64_t> episodes) const;
  void require_begun() const;
  void pad(Batch& batch, std::span<const std::int64_t> episodes);

  Rollout rollout_;
  Settings settings_;
  std::vector<EpisodeState> states_;
  std::vector<EpisodeState> committed_;  ///< Valid where `is_changed_` is set.
  std::vector<std::uint8_t> is_changed_;
};

}  // namespace rasterfeed::sim
