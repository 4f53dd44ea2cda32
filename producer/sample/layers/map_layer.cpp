#include "producer/sample/layers/map_layer.h"

#include <algorithm>

namespace rasterfeed {
namespace {

/// l5kit's picture, and under and over it the kinds of shape that Lyft's map lacks.
void add_default_map(MapPainter& painter, bool is_lyft, DrawList& list) {
  constexpr Colour road = rgb(17, 17, 31);
  constexpr Colour marking = rgb(255, 217, 82);
  constexpr std::array<Colour, 4> light_colours = {marking, rgb(0, 255, 0), rgb(255, 255, 0), rgb(255, 0, 0)};
  list.begin_layer(3, rgb(255, 255, 255));
  painter.add(Element::drivable_area, rgb(120, 120, 130));
  painter.add(Element::driveway, rgb(210, 210, 215));
  painter.add(Element::lane_area, road);
  painter.add(Element::road_line, marking);
  painter.add(Element::road_edge, rgb(140, 70, 170));
  constexpr std::array rising = {FaceColour::none, FaceColour::green, FaceColour::yellow, FaceColour::red};
  for (const FaceColour light : is_lyft ? painter.lights() : rising) {
    const Colour colour = light_colours[static_cast<std::size_t>(light)];
    painter.add_lanes_with(light, colour, light == FaceColour::none ? road : colour);
  }
  painter.add(Element::speed_bump, rgb(0, 170, 200));
  painter.add(Element::crosswalk, rgb(255, 117, 69));
  painter.add(Element::stop_sign, rgb(190, 0, 0));
}

double half_diagonal(const Config& config) {
  const double width = config.raster_size[0] * config.pixel_size;
  const double height = config.raster_size[1] * config.pixel_size;
  return std::sqrt(width * width + height * height) / 2;
}

}  // namespace

MapLayer::MapLayer(const fs::path& maps_folder, const Config& config, const Augmentation& augment)
    : maps_(maps_folder),
      reach_(half_diagonal(config)),
      lights_(!config.disable_traffic_light_faces),
      threshold_(static_cast<float>(config.filter_agents_threshold)) {
  if (maps_.map_shapes.size() == 1) grid_.emplace(maps_.shape_bounds.all(), reach_ * (1 + augment.scale));
  for (const RasterLayer& layer : config.layers) {
    const auto colour_of = [&layer](const std::array<int, 3>& values) {
      return layer.channels == 1 ? rgb(values[0], 0, 0) : rgb(values[0], values[1], values[2]);
    };
    Plan& plan = plans_.emplace_back(Plan{layer.channels, colour_of(layer.background)});
    for (const Paint& paint : layer.paints) {
      const auto agent_class = find_named<AgentClass>(agent_class_names, paint.element);
      plan.coats.push_back({find_named<Element>(element_names, paint.element).value_or(Element::agents),
                            agent_class ? mask_of(*agent_class) : all_classes, colour_of(paint.colour)});
    }
  }
}

void MapLayer::add(const View& view, DrawList& list) const {
  const Rows faces = lights_ ? view.scenes.frame_faces[view.subject.frame] : Rows{};
  MapPainter map(maps_, view, view.scenes.active_face.rows(faces.begin, faces.end), list);
  take_near_shapes(view, map);
  if (plans_.empty()) return add_default_map(map, !view.scenes.scene_ego_track, list);
  BoxPainter boxes(view, threshold_, BoxPainter::Overlap::filled, list);
  for (const Plan& plan : plans_) {
    list.begin_layer(plan.channels, plan.background);
    for (const Coat& coat : plan.coats) {
      if (coat.element == Element::agents) {
        boxes.add_others(view.subject.frame, coat.classes, coat.colour);
      } else if (coat.element == Element::subject) {
        boxes.add_subject(view.subject.frame, coat.colour);
      } else {
        map.add(coat.element, coat.colour);
      }
    }
  }
}

void MapLayer::take_near_shapes(const View& view, MapPainter& painter) const {
  const Point centre = view.centre;
  const double reach = reach_ / view.change.scale;
  const Rows shapes = maps_.map_shapes[view.scenes.scene_map[view.subject.scene]];
  const auto all_bounds = maps_.shape_bounds.rows(shapes.begin, shapes.end);
  const std::span<const std::uint32_t> near = grid_ ? grid_->near(centre) : std::span<const std::uint32_t>();
  const std::size_t candidates = grid_ ? near.size() : all_bounds.size();
  // No branch on the bounds, so that their cache misses overlap.
  static thread_local std::vector<std::uint32_t> taken;
  taken.resize(std::max(taken.size(), candidates));
  std::size_t count = 0;
  for (std::size_t i = 0; i < candidates; ++i) {
    const Bounds& bounds = all_bounds[taken[count] = grid_ ? near[i] : i];
    count += int{centre.x > bounds.min_x - reach} & int{centre.x < bounds.max_x + reach} &
             int{centre.y > bounds.min_y - reach} & int{centre.y < bounds.max_y + reach};
  }
  painter.take(shapes, std::span(taken).first(count));
}

}  // namespace rasterfeed
