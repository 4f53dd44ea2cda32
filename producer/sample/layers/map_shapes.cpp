#include "producer/sample/layers/map_shapes.h"

#include "common/base/fail.h"

namespace rasterfeed {

/// They are kept between samples, so that a sample allocates nothing.
MapShapes::Kinds& MapShapes::emptied_kinds() {
  static thread_local Kinds kinds;
  for (Kind& kind : kinds) {
    kind.chosen.clear();
    kind.first_outline.reset();
  }
  return kinds;
}

inline bool MapShapes::is_off_image(const Bounds& bounds) const {
  const auto off = [&](int axis, int size) {
    const PixelSpan span(list_.matrix, axis, bounds);
    return std::abs(2 * span.middle - size) > size + span.breadth + 8;
  };
  return (int{off(0, list_.image.width)} | int{off(1, list_.image.height)}) != 0;
}

MapShapes::MapShapes(const View& view, ShapeList& list) : world_(view.world), list_(list), kinds_(emptied_kinds()) {
  const MapArrays& map = world_.map();
  const ActiveFaces active =
      view.config.disable_traffic_light_faces ? ActiveFaces() : world_.active_faces(view.subject.frame);
  const double reach = half_diagonal(view.config) / view.augmentation.scale;
  unsigned lights_seen = 0;
  for (const std::uint32_t shape : world_.shapes_near(view.centre, reach)) {
    const ShapeKind kind = map.kinds[shape];
    const bool is_lane = kind == ShapeKind::lane || kind == ShapeKind::lane_centre;
    const FaceColour light = is_lane && !active.empty() ? world_.light_of(shape, active) : FaceColour::none;
    if (const unsigned bit = 1U << static_cast<unsigned>(light); (lights_seen & bit) == 0 && is_lane) {
      lights_seen |= bit;
      lights_[light_count_++] = light;
    }
    // A later version may store kinds that this one does not know. They are passed over.
    if (!is_off_image(map.bounds[shape]) && static_cast<std::size_t>(kind) < kinds_.size()) {
      kinds_[static_cast<std::size_t>(kind)].chosen.push_back({shape, light});
    }
  }
}

void MapShapes::add(Element element, Colour colour) {
  switch (element) {
    case Element::drivable_area: return add_kind(ShapeKind::drivable_area, Form::area, colour);
    case Element::driveway: return add_kind(ShapeKind::driveway, Form::area, colour);
    case Element::lane_area: return add_kind(ShapeKind::lane, Form::area, colour);
    case Element::crosswalk_area: return add_kind(ShapeKind::crosswalk, Form::area, colour);
    case Element::stop_sign: return add_kind(ShapeKind::stop_sign, Form::area, colour);
    case Element::crosswalk: return add_kind(ShapeKind::crosswalk, Form::outline, colour);
    case Element::speed_bump: return add_kind(ShapeKind::speed_bump, Form::outline, colour);
    case Element::road_line: return add_kind(ShapeKind::road_line, Form::line, colour);
    case Element::road_edge: return add_kind(ShapeKind::road_edge, Form::line, colour);
    case Element::green_light: return add_lanes_with(FaceColour::green, colour, colour);
    case Element::yellow_light: return add_lanes_with(FaceColour::yellow, colour, colour);
    case Element::red_light: return add_lanes_with(FaceColour::red, colour, colour);
    case Element::lane_boundary: return add_kind(ShapeKind::lane, Form::boundaries, colour);
    case Element::lane_centre:
      add_kind(ShapeKind::lane, Form::middle, colour);
      return add_kind(ShapeKind::lane_centre, Form::line, colour);
    default: fail(ErrorKind::internal, "the map has no {}", element_names[static_cast<std::size_t>(element)]);
  }
}

void MapShapes::add_default_map() {
  constexpr Colour road = rgb(17, 17, 31);
  constexpr Colour marking = rgb(255, 217, 82);
  constexpr std::array<Colour, 4> light_colours = {marking, rgb(0, 255, 0), rgb(255, 255, 0), rgb(255, 0, 0)};
  add(Element::drivable_area, rgb(120, 120, 130));
  add(Element::driveway, rgb(210, 210, 215));
  add(Element::lane_area, road);
  add(Element::road_line, marking);
  add(Element::road_edge, rgb(140, 70, 170));
  constexpr std::array rising = {FaceColour::none, FaceColour::green, FaceColour::yellow, FaceColour::red};
  const std::span<const FaceColour> as_they_occur(lights_.data(), light_count_);
  for (const FaceColour light :
       world_.conventions().lights_by_priority ? std::span<const FaceColour>(rising) : as_they_occur) {
    const Colour colour = light_colours[static_cast<std::size_t>(light)];
    add_lanes_with(light, colour, light == FaceColour::none ? road : colour);
  }
  add(Element::speed_bump, rgb(0, 170, 200));
  add(Element::crosswalk, rgb(255, 117, 69));
  add(Element::stop_sign, rgb(190, 0, 0));
}

void MapShapes::add_lanes_with(FaceColour light, Colour boundary_colour, Colour centre_colour) {
  add_kind(ShapeKind::lane, Form::boundaries, boundary_colour, light);
  add_kind(ShapeKind::lane_centre, Form::line, centre_colour, light);
}

void MapShapes::add_kind(ShapeKind kind, Form form, Colour colour, std::optional<FaceColour> light) {
  auto& [chosen, first_outline] = kinds_[static_cast<std::size_t>(kind)];
  if (!first_outline) {
    first_outline = list_.outlines.size();
    const MapArrays& map = world_.map();
    for (const Chosen& one : chosen) {
      const Rows points = world_.points_of(one.shape);
      list_.outlines.push_back({map.x.data() + points.begin, map.y.data() + points.begin, &map.bounds[one.shape],
                                map.point_starts[one.shape], static_cast<std::uint32_t>(points.size()),
                                kind == ShapeKind::lane});
    }
  }
  for (std::uint32_t i = 0; i < chosen.size(); ++i) {
    if (!light || chosen[i].light == *light) list_.add({form, colour, *first_outline + i, 1});
  }
}

}  // namespace rasterfeed
