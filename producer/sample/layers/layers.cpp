#include "producer/sample/layers/layers.h"

#include "producer/sample/layers/box_paints.h"
#include "producer/sample/layers/lane_paints.h"
#include "producer/sample/layers/route_band.h"

namespace rasterfeed {

Layers::Layers(const Config& config, ImageShape picture, const SatelliteImage* satellite)
    : image_(picture), layers_(image_layers(config)), paints_(resolve_layers(config)) {
  std::erase_if(layers_, [&picture](const ImageLayer& layer) { return layer.first_channel >= picture.channels; });
  for (const auto& group : config.box_classes) {
    ClassMask& mask = class_groups_.emplace_back();
    for (const AgentClass member : group) mask |= mask_of(member);
  }
  if (class_groups_.empty()) class_groups_.push_back(all_classes);
  if (satellite != nullptr) satellite_.emplace(*satellite, config);
}

void Layers::choose(const View& view, ShapeList& list) const {
  using Overlap = AgentBoxes::Overlap;
  constexpr Colour box_colour = 255;
  list.reset(image_, view.picture_from_world);
  AgentBoxes boxes(view, list);
  std::optional<MapShapes> chosen_map;
  const auto map = [&]() -> MapShapes& { return chosen_map ? *chosen_map : chosen_map.emplace(view, list); };
  std::optional<LanePaints> chosen_lanes;
  const std::uint64_t now = view.subject.frame;
  const std::uint64_t subject_frames_before = view.config.render_ego_history ? view.frames_before() : 0;

  for (const ImageLayer& layer : layers_) {
    list.begin_layer(layer);
    const std::uint64_t back = std::uint64_t{1} * layer.step * view.config.history_step_size;
    switch (layer.kind) {
      case LayerKind::other_agents:
        if (back > view.frames_before()) break;
        boxes.add_others(now - back, class_groups_[layer.number], box_colour, Overlap::empty);
        break;
      case LayerKind::subject:
        if (back <= subject_frames_before) boxes.add_subject(now - back, box_colour, Overlap::empty);
        break;
      case LayerKind::default_map: map().add_default_map(); break;
      case LayerKind::configured:
        for (const ResolvedPaint& paint : paints_[layer.number]) {
          if (paint.shows_boxes()) {
            add_box_paint(paint, view, boxes, list);
          } else if (paint.element == Element::route) {
            add_route_band(view, rgb(paint.colour), list);
          } else if (paint.is_plain_map()) {
            map().add(paint.element, rgb(paint.colour));
          } else {
            if (paint.element == Element::road_area) map().add(Element::drivable_area, rgb(paint.colour));
            (chosen_lanes ? *chosen_lanes : chosen_lanes.emplace(view, list)).add(paint);
          }
        }
        break;
      case LayerKind::satellite: list.satellite = satellite_.value().crop(view); break;
      case LayerKind::blank: break;
    }
  }
}

}  // namespace rasterfeed
