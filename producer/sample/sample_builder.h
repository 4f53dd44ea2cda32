#pragma once

#include <deque>

#include "producer/sample/layers/box_layers.h"
#include "producer/sample/layers/map_layer.h"
#include "producer/sample/layers/photo_layer.h"

namespace rasterfeed {

/// Turns a stream's samples into records and draw lists. Any number of threads may use it at once.
class SampleBuilder {
 public:
  explicit SampleBuilder(const StreamSpec& spec);

  ImageShape image() const { return image_; }
  const SlotLayout& slot_layout() const { return slot_; }

  void build(SampleRef sample, std::byte* record, DrawList& list) const;

 private:
  struct Source {
    Source(const SourceSpec& source, const Augmentation& augment);

    SourceSpec spec;
    Scenes scenes;
    BoxLayers boxes;
    std::optional<MapLayer> map;
    std::optional<PhotoLayer> photo;
  };

  Augmentation augment_;
  ImageShape image_;
  RecordLayout record_;
  SlotLayout slot_;
  std::deque<Source> sources_;
};

}  // namespace rasterfeed
