#pragma once

namespace rasterfeed {

/// What a key of a sample is for.
enum class Role {
  input,     ///< A model may see it. It depends on nothing after the sample's frame.
  target,    ///< It comes from the future, so it is for a loss or a score.
  goal,      ///< It comes from the future, but a planner is meant to know it, as a driver knows the route.
  identity,  ///< It says which sample this is, or where it lies in the world.
};

}  // namespace rasterfeed
