#pragma once

#include <cmath>

#include "formats/core/steps.h"

namespace rasterfeed::mtr {

/// The objects of one of MTR's samples, and where their states lie. A *step* counts from the oldest past one.
class Objects {
 public:
  static constexpr std::uint32_t absent = UINT32_MAX;

  /// Takes every track that has a past state, in the scene's order. If there is no room for all, it keeps the centre
  /// object, the ego and the nearest others. It looks up the first `steps` steps.
  void choose(const View& view, int steps);

  std::size_t size() const { return places_.size(); }
  /// `no_track` for an ego that is not among the agents.
  std::uint32_t track(std::size_t object) const { return places_.track_at(object); }
  std::size_t centre() const { return centre_; }
  int present() const { return present_; }
  std::optional<std::uint64_t> frame(int step) const { return frames_[step]; }

  /// The object whose states are the poses of the ego, if any.
  std::size_t posed() const { return posed_; }
  /// For each object its row, or `absent`. The posed one has a frame in place of a row.
  std::span<const std::uint32_t> rows_at(int step) const { return std::span(states_).subspan(step * size(), size()); }
  bool has_state(std::size_t object, int step) const { return states_[step * size() + object] != absent; }
  /// The object must have a state at that step.
  StateRef state(std::size_t object, int step) const { return {object == posed_, states_[step * size() + object]}; }
  /// The object's latest state up to the present.
  StateRef latest(std::size_t object) const;
  /// The measured velocity, or else one from the nearest positions. For a past step, no future position is used.
  Velocity velocity(const View& view, std::size_t object, int step) const {
    const StateRef ref = state(object, step);
    const std::span<const Velocity> measured = view.world.details().velocities;
    const std::uint64_t row = ref.ego ? UINT64_MAX : view.world.stored_row(ref.at).value_or(UINT64_MAX);
    if (row < measured.size() && std::isfinite(measured[row].x + measured[row].y)) return measured[row];
    return unusual_velocity(view, object, step);
  }

 private:
  void find_tracks(const View& view);
  Velocity unusual_velocity(const View& view, std::size_t object, int step) const;

  struct SeenTrack {
    std::uint32_t track;
    double squared_distance;
  };
  std::vector<SeenTrack> seen_;
  TrackPlaces places_;
  std::vector<std::optional<std::uint64_t>> frames_;  ///< By step.
  std::vector<std::uint32_t> states_;                 ///< By step, then by object.
  std::size_t centre_ = 0;
  std::size_t posed_ = SIZE_MAX;
  int present_ = 0;
};

}  // namespace rasterfeed::mtr
