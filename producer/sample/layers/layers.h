#pragma once

#include "common/config/paints.h"
#include "producer/sample/layers/agent_boxes.h"
#include "producer/sample/layers/map_shapes.h"
#include "producer/sample/layers/satellite_layer.h"

namespace rasterfeed {

/// Decides who and what each layer of a config's image shows. Any number of threads may use it at once.
class Layers {
 public:
  /// `picture` may lack the layers of goals and targets. `satellite` is null if the config draws none.
  Layers(const Config& config, ImageShape picture, const SatelliteImage* satellite = nullptr);

  void choose(const View& view, ShapeList& list) const;

 private:
  ImageShape image_;
  std::vector<ImageLayer> layers_;
  std::vector<std::vector<ResolvedPaint>> paints_;  ///< For each of the config's `layers`.
  std::vector<ClassMask> class_groups_;
  std::optional<SatelliteLayer> satellite_;
};

}  // namespace rasterfeed
