#pragma once

#include <string>
#include <vector>

#include "common/base/wire.h"
#include "common/config/config.h"
#include "common/sample/record.h"
#include "common/sample/tiles.h"
#include "rasterfeed/augmentation.h"

namespace rasterfeed {

void members(Paint& p, auto& visit) { visit(p.element, p.colour); }
void members(RasterLayer& l, auto& visit) { visit(l.paints, l.channels, l.background); }
void members(Config& c, auto& visit) {
  visit(c.history_num_frames, c.history_step_size, c.future_num_frames, c.future_step_size, c.step_time,
        c.render_ego_history, c.raster_size, c.pixel_size, c.ego_center, c.map_type, c.semantic_map_key,
        c.dataset_meta_key, c.filter_agents_threshold, c.disable_traffic_light_faces, c.set_origin_to_bottom,
        c.history_box_frames, c.box_classes, c.satellite_map_key, c.layers);
}

using GpuUuid = std::array<std::uint8_t, 16>;

/// One recording, and how to draw it.
struct SourceSpec {
  Config config;
  std::string scenes_folder;
  std::string maps_folder;        ///< Empty if the config draws no map.
  std::uint64_t frame_limit = 0;  ///< If not 0, every scene ends after this many frames.
  std::string photo_folder = {};  ///< Empty if the config draws no photograph.
  std::uint64_t contents = 0;     ///< Of those folders, since other data may come to lie there.

  bool operator==(const SourceSpec&) const = default;
};
void members(SourceSpec& s, auto& visit) {
  visit(s.config, s.scenes_folder, s.maps_folder, s.frame_limit, s.photo_folder, s.contents);
}

/// All that a renderer needs to serve a stream. The sources agree on the shapes of a sample.
struct StreamSpec {
  std::vector<SourceSpec> sources;
  std::uint32_t with_image = 1;
  Augmentation augment = {};
  GpuUuid device_ring_gpu{};  ///< Where the device ring lies, if the stream has one.
  std::uint64_t device_ring_bytes = 0;

  /// No channels if the image is not wanted.
  ImageShape image() const { return with_image != 0 ? image_shape(sources.at(0).config) : ImageShape{}; }
  RecordLayout record() const { return RecordLayout(sources.at(0).config); }
  SlotLayout slot() const {
    const ImageShape shape = image();
    return SlotLayout::of(record().bytes, shape.channels, shape.height, shape.width);
  }
};
void members(StreamSpec& s, auto& visit) {
  visit(s.sources, s.with_image, s.augment, s.device_ring_gpu, s.device_ring_bytes);
}

}  // namespace rasterfeed
