#pragma once

#include <functional>

#include "consumer/rollout/episode.h"
#include "consumer/rules/rules.h"
#include "consumer/simulator/terms.h"

namespace rasterfeed::sim {

/// Opens the stores that these terms read, and builds those that are absent. Terms would do that themselves, but could
/// not be interrupted.
RASTERFEED_API void open_stores_for(const RolloutSource& source, TermSet terms,
                                    const std::function<void()>& while_waiting);

/// The rules of the road in one frame of an episode, as it is edited. Rewards and metrics both ask here, so they agree.
/// A thread may use one of these at a time.
class RASTERFEED_API FrameRules {
 public:
  enum class Obstacles {
    observed,  ///< The agents that samples show.
    all,       ///< Also those that are too improbable, as in l5kit's metrics.
  };
  FrameRules(const Episode& episode, std::uint64_t frame, Obstacles obstacles)
      : episode_(episode), frame_(frame), obstacles_(obstacles) {}

  struct Collision {
    rules::Side side;
    std::uint32_t track;
  };
  /// `track` says whose box the vehicle is. The `ignored` tracks cannot be hit.
  std::optional<Collision> collision(std::uint32_t track, const rules::Vehicle& vehicle,
                                     std::span<const std::uint32_t> ignored = {});
  /// NaN if the map does not say where the road is.
  double off_road(std::uint32_t track, const rules::Vehicle& vehicle) const;
  /// 1 or 0 for a move that ends in this frame. NaN if there is no map, or if the source records no lights.
  double red_light(std::uint32_t track, Point from, Point to) const;
  /// The length of a move that ends with this vehicle, if both the move and the vehicle point against the lanes. So
  /// backing up along a lane is allowed. NaN if there is no map.
  double wrong_way(std::uint32_t track, Point from, const rules::Vehicle& vehicle) const;

 private:
  rules::Level level_of(std::uint32_t track, Point position) const;

  const Episode& episode_;
  std::uint64_t frame_;
  Obstacles obstacles_;
  std::optional<Agents> agents_;
  bool has_ego_row_ = false;
};

}  // namespace rasterfeed::sim
