#pragma once

#include "producer/sample/layers/box_painter.h"

namespace rasterfeed {

/// The box channels: other agents at each history step, for each group of classes, and then the subject at each step.
class BoxLayers {
 public:
  explicit BoxLayers(const Config& config);

  void add(const View& view, DrawList& list) const;

 private:
  float threshold_;
  bool render_ego_history_;
  std::vector<std::uint64_t> frames_back_;
  std::vector<ClassMask> class_masks_;
};

}  // namespace rasterfeed
