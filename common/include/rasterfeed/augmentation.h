#pragma once

namespace rasterfeed {

/// Random changes to a sample's geometry, before it is drawn. Targets and matrices follow. 0 turns each one off.
struct Augmentation {
  double mirror = 0;        ///< The chance that left and right are swapped.
  double rotate = 0;        ///< The most degrees, either way, that the scene turns about the subject.
  double shift = 0;         ///< The most metres, either way, that the scene moves along each axis.
  double scale = 0;         ///< The scene is enlarged by a factor from 1 / (1 + scale) to 1 + scale.
  double drop_agents = 0;   ///< The chance that each other agent is left out, in all frames.
  double drop_history = 0;  ///< The chance that the past is cut off at a random step.

  bool operator==(const Augmentation&) const = default;
};

}  // namespace rasterfeed
