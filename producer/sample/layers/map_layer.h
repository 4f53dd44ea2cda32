#pragma once

#include "producer/sample/layers/box_painter.h"
#include "producer/sample/layers/map_painter.h"
#include "producer/sample/world/shape_grid.h"

namespace rasterfeed {

/// The three channels of the semantic map, or the config's layers in their place.
class MapLayer {
 public:
  MapLayer(const fs::path& maps_folder, const Config& config, const Augmentation& augment);

  void add(const View& view, DrawList& list) const;

 private:
  struct Coat {
    Element element;
    ClassMask classes;
    Colour colour;
  };
  struct Plan {
    int channels;
    Colour background;
    std::vector<Coat> coats = {};
  };

  void take_near_shapes(const View& view, MapPainter& painter) const;

  Maps maps_;
  double reach_;
  bool lights_;
  float threshold_;
  std::vector<Plan> plans_;
  std::optional<ShapeGrid> grid_;  ///< Only where all scenes share one map.
};

}  // namespace rasterfeed
