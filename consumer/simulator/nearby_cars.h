#pragma once

#include "consumer/rollout/episode.h"

/// l5kit's choice of the agents that a model drives. A car is an agent whose own label for cars passes the threshold.
namespace rasterfeed::sim {

/// The tracks of the cars that are nearer to the ego than `close`, or than `far` if they are among `driven`, in the
/// order of their rows. The two distances keep a car at the boundary from being taken over and let go again and again.
RASTERFEED_API std::vector<std::uint32_t> cars_near_ego(const Episode& episode, std::uint64_t frame, double close,
                                                        double far = 0, std::span<const std::uint32_t> driven = {});

}  // namespace rasterfeed::sim
