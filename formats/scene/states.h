#pragma once

#include <numbers>

#include "formats/scene/timeline.h"

namespace rasterfeed::scene {

/// An agent's state at a step. With a share above 0 it lies between two recorded states.
struct StepState {
  StateRef from, to;
  double share;
};

/// Finds the agents' states at a sample's steps. An ego that is not among the scene's tracks gets the number after
/// theirs, so that the callers can treat it as any other agent.
class StateReader {
 public:
  explicit StateReader(const View& view)
      : world_(view.world),
        agents_(world_.scene().agents),
        threshold_(static_cast<float>(view.config.filter_agents_threshold)),
        stored_tracks_(world_.scene().track_ids.size()) {}

  std::size_t tracks() const { return stored_tracks_ + 1; }
  /// `no_track` if the scene has no ego.
  std::uint32_t ego_track() const {
    return world_.conventions().ego_is_track ? world_.scene().ego_track : stored_tracks_;
  }
  std::int64_t id_of(std::uint32_t track) const {
    return track < stored_tracks_ ? static_cast<std::int64_t>(world_.scene().track_ids[track]) : -1;
  }

  /// Calls `visit(track, state)` for each state at the step whose track `wants` accepts. A track may come twice.
  template <typename Wants, typename Visit>
  void visit(const Step& step, const Wants& wants, const Visit& visit) const {
    if (!step.exists) return;
    visit_trackless_ego(step, wants, visit);
    if (step.share == 0) {
      return visit_rows(step.frame, wants, [&](std::uint32_t track, std::uint64_t row) {
        visit(track, StepState{{false, row}, {}, 0});
      });
    }
    // Rows are numbered through the scene, so an entry that an earlier step left is told by its number.
    const Rows next = world_.rows_in(step.frame + 1);
    next_rows_.resize(stored_tracks_, UINT64_MAX);
    const auto is_next = [next](std::uint64_t row) { return row >= next.begin && row < next.end; };
    visit_rows(step.frame + 1, wants, [&](std::uint32_t track, std::uint64_t row) {
      if (!is_next(next_rows_[track])) next_rows_[track] = row;
    });
    visit_rows(step.frame, wants, [&](std::uint32_t track, std::uint64_t row) {
      if (is_next(next_rows_[track])) visit(track, StepState{{false, row}, {false, next_rows_[track]}, step.share});
    });
  }

  template <typename Wants, typename Visit>
  void visit_trackless_ego(const Step& step, const Wants& wants, const Visit& visit) const {
    if (world_.conventions().ego_is_track || !wants(stored_tracks_)) return;
    visit(stored_tracks_, StepState{{true, step.frame}, {true, step.frame + 1}, step.share});
  }

  State pose_of(const StepState& state) const {
    const State from = checked_pose(state.from);
    return state.share == 0 ? from : between(from, checked_pose(state.to), state.share);
  }

  static State between(const State& from, const State& to, double share) {
    return {{std::lerp(from.position.x, to.position.x, share), std::lerp(from.position.y, to.position.y, share)},
            from.yaw + share * std::remainder(to.yaw - from.yaw, 2 * std::numbers::pi)};
  }

  /// NaN where the source measured none, or where the state was edited.
  Velocity measured_velocity_of(const StepState& state) const {
    const Velocity from = world_.velocity_of(state.from);
    if (state.share == 0) return from;
    const Velocity to = world_.velocity_of(state.to);
    const auto share = static_cast<float>(state.share);
    return {std::lerp(from.x, to.x, share), std::lerp(from.y, to.y, share)};
  }

  double z_of(const StepState& state) const {
    const double from = world_.z_of(state.from);
    return state.share == 0 ? from : std::lerp(from, world_.z_of(state.to), state.share);
  }

  void write_size(StateRef state, double scale, float* to) const {
    for (const int axis : {0, 1, 2}) {
      const double side = state.ego ? world_.conventions().ego_extent[axis] : agents_.extents[state.at][axis];
      if (!std::isfinite(side)) world_.refuse(state);
      to[axis] = static_cast<float>(scale * side);
    }
  }

  AgentClass class_of(StateRef state) const { return state.ego ? AgentClass::car : agents_.classes[state.at]; }

 private:
  template <typename Wants, typename Visit>
  void visit_rows(std::uint64_t frame, const Wants& wants, const Visit& visit) const {
    const float threshold = threshold_;
    for (auto [row, end] = world_.rows_in(frame); row < end; ++row) {
      const std::uint32_t track = agents_.tracks[row];
      if (track >= stored_tracks_) [[unlikely]]
        world_.track_id(track);  // Called only to report the damage.
      if (wants(track) && agents_.probabilities[row] > threshold) visit(track, row);
    }
  }

  State checked_pose(StateRef state) const {
    const State pose = state.ego ? world_.state(state) : State{agents_.centroids[state.at], agents_.yaws[state.at]};
    if (!(std::abs(pose.position.x) + std::abs(pose.position.y) + std::abs(pose.yaw) < 1e9)) world_.refuse(state);
    return pose;
  }

  const World& world_;
  Agents agents_;
  float threshold_;
  std::uint32_t stored_tracks_;
  mutable std::vector<std::uint64_t> next_rows_;  ///< By track, its row in the frame after an interpolated step.
};

}  // namespace rasterfeed::scene
