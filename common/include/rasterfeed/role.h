#pragma once

namespace rasterfeed {

/// What a key of a sample is for.
enum class Role {
  input,     ///< A model may see the key: it depends on nothing after the sample's frame.
  target,    ///< Comes from the future, so it is for a loss or a score.
  goal,      ///< Comes from the future, but a planner is meant to know it, as a driver knows the route.
  identity,  ///< Says which sample this is, or where the sample lies in the world frame.
};

}  // namespace rasterfeed
