#include "producer/sample/layers/layers.h"

namespace rasterfeed {

Layers::Layers(const Config& config, const Photo* photo) : image_(image_shape(config)), layers_(image_layers(config)) {
  for (const auto& group : config.box_classes) {
    ClassMask& mask = class_groups_.emplace_back();
    for (const AgentClass member : group) mask |= mask_of(member);
  }
  if (class_groups_.empty()) class_groups_.push_back(all_classes);
  for (const RasterLayer& layer : config.layers) {
    std::vector<ResolvedPaint>& paints = paints_.emplace_back();
    for (const Paint& paint : layer.paints) {
      const auto agent_class = find_named<AgentClass>(agent_class_names, paint.element);
      const auto [red, green, blue] = paint.colour;
      paints.push_back({find_named<Element>(element_names, paint.element).value_or(Element::agents),
                        agent_class ? mask_of(*agent_class) : all_classes,
                        layer.channels == 1 ? rgb(red, 0, 0) : rgb(red, green, blue)});
    }
  }
  if (photo != nullptr) photo_.emplace(*photo, config);
}

void Layers::choose(const View& view, ShapeList& list) const {
  using Overlap = AgentBoxes::Overlap;
  constexpr Colour box_colour = 255;
  list.reset(image_, view.picture_from_world);
  AgentBoxes boxes(view, list);
  std::optional<MapShapes> chosen_map;
  const auto map = [&]() -> MapShapes& { return chosen_map ? *chosen_map : chosen_map.emplace(view, list); };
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
        for (const auto [element, classes, colour] : paints_[layer.number]) {
          if (element == Element::agents) {
            boxes.add_others(now, classes, colour, Overlap::filled);
          } else if (element == Element::subject) {
            boxes.add_subject(now, colour, Overlap::filled);
          } else {
            map().add(element, colour);
          }
        }
        break;
      case LayerKind::photo: list.photo = photo_.value().crop(view); break;
      case LayerKind::blank: break;
    }
  }
}

}  // namespace rasterfeed
