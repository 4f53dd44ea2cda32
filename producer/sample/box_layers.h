#pragma once

#include "producer/draw_list.h"
#include "producer/sample/subject.h"

namespace rasterfeed {

/// The box channels: other agents at each history step, for each group of classes, and then the subject at each step.
class BoxLayers {
 public:
  explicit BoxLayers(const Config& config);

  void add(const Scenes& scenes, const Subject& subject, const Matrix<3>& picture_from_world, DrawList& list) const;

 private:
  float threshold_;
  bool render_ego_history_;
  std::vector<std::uint64_t> frames_back_;
  std::vector<std::uint32_t> class_masks_;
};

}  // namespace rasterfeed
