#pragma once

#include "producer/draw_list.h"
#include "producer/sample/shape_grid.h"
#include "producer/sample/subject.h"

namespace rasterfeed {

/// The three map channels: road, lane boundaries in their lights' colours, and crosswalks.
class MapLayer {
 public:
  MapLayer(const fs::path& maps_folder, const Config& config);

  void add(const Scenes& scenes, const Subject& subject, const Matrix<3>& picture_from_world, DrawList& list) const;

 private:
  Maps maps_;
  double reach_;
  bool lights_;
  std::optional<ShapeGrid> grid_;  ///< Only where all scenes share one map.
};

}  // namespace rasterfeed
