#include "producer/sample/layers/map_shapes.h"

#include "common/base/fail.h"

namespace rasterfeed {

/// The lists are reused between samples, so that a sample allocates nothing.
MapShapes::Kinds& MapShapes::emptied_kinds() {
  static thread_local Kinds kinds;
  for (Kind& kind : kinds) {
    kind.chosen.clear();
    kind.first_outline.reset();
  }
  return kinds;
}

MapShapes::MapShapes(const View& view, ShapeList& list) : world_(view.world), list_(list), kinds_(emptied_kinds()) {
  const MapArrays& map = world_.map();
  const auto near = world_.shapes_near(view.centre, half_diagonal(view.config) / view.augmentation.scale);

  // A branch on whether a shape is visible would be unpredictable. So the loop writes all, and counts the visible.
  static thread_local std::vector<std::uint32_t> scratch;
  scratch.resize(std::max(scratch.size(), near.size()));
  std::uint32_t* const shown = scratch.data();
  const Matrix<3> matrix = list.matrix;
  const ImageShape image = list.image;
  std::size_t count = 0;
  for (const std::uint32_t shape : near) {
    __builtin_prefetch(&map.face_starts[shape]);
    __builtin_prefetch(&map.point_starts[shape]);
    shown[count] = shape;
    count += misses_image(matrix, image, map.bounds[shape]) ? 0 : 1;
  }

  const ActiveFaces active =
      view.config.disable_traffic_light_faces ? ActiveFaces() : world_.active_faces(view.subject.frame);
  static thread_local std::vector<ChosenShape> lit_lanes;
  lit_lanes.clear();
  unsigned lights_seen = 0;
  for (const std::uint32_t shape : near) {
    if (map.kinds[shape] != ShapeKind::lane && map.kinds[shape] != ShapeKind::lane_centre) continue;
    const FaceColour light = active.empty() ? FaceColour::none : world_.light_of(shape, active);
    if (light != FaceColour::none) lit_lanes.push_back({shape, light});
    if (const unsigned bit = 1U << static_cast<unsigned>(light); (lights_seen & bit) == 0) {
      lights_seen |= bit;
      lights_[light_count_++] = light;
    }
    if (active.empty()) break;
  }

  auto lit = lit_lanes.begin();
  for (const std::uint32_t shape : std::span(shown, count)) {
    while (lit != lit_lanes.end() && lit->shape < shape) ++lit;
    if (map.kinds[shape] == ShapeKind::hole) {
      choose_hole(shape);
      continue;
    }
    // A later version may store kinds that this one does not know. They are skipped.
    if (static_cast<std::size_t>(map.kinds[shape]) >= kinds_.size()) continue;
    ChosenShape& chosen = kinds_[static_cast<std::size_t>(map.kinds[shape])].chosen.emplace_back();
    chosen.shape = shape;
    chosen.light = lit != lit_lanes.end() && lit->shape == shape ? lit->light : FaceColour::none;
  }
}

/// A polygon's holes follow it in the map, and they follow it among the chosen shapes of its kind too.
void MapShapes::choose_hole(std::uint32_t hole) {
  const std::span<const ShapeKind> kinds = world_.map().kinds;
  std::uint32_t polygon = hole;
  while (polygon > 0 && kinds[polygon] == ShapeKind::hole) --polygon;
  if (static_cast<std::size_t>(kinds[polygon]) >= kinds_.size()) return;
  std::vector<ChosenShape>& chosen = kinds_[static_cast<std::size_t>(kinds[polygon])].chosen;
  if (!chosen.empty() && chosen.back().shape >= polygon) chosen.push_back({hole, FaceColour::none, true});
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
  constexpr Colour road = rgb(map_colours::lane);
  constexpr Colour marking = rgb(map_colours::marking);
  constexpr std::array<Colour, 4> light_colours = {marking, rgb(map_colours::green_light),
                                                   rgb(map_colours::yellow_light), rgb(map_colours::red_light)};
  add(Element::drivable_area, rgb(map_colours::drivable_area));
  add(Element::driveway, rgb(map_colours::driveway));
  add(Element::lane_area, road);
  add(Element::road_line, marking);
  add(Element::road_edge, rgb(map_colours::road_edge));
  constexpr std::array rising = {FaceColour::none, FaceColour::green, FaceColour::yellow, FaceColour::red};
  const std::span<const FaceColour> as_they_occur(lights_.data(), light_count_);
  for (const FaceColour light :
       world_.conventions().lights_by_priority ? std::span<const FaceColour>(rising) : as_they_occur) {
    const Colour colour = light_colours[static_cast<std::size_t>(light)];
    add_lanes_with(light, colour, light == FaceColour::none ? road : colour);
  }
  add(Element::speed_bump, rgb(map_colours::speed_bump));
  add(Element::crosswalk, rgb(map_colours::crosswalk));
  add(Element::stop_sign, rgb(map_colours::stop_sign));
}

void MapShapes::add_lanes_with(FaceColour light, Colour boundary_colour, Colour centre_colour) {
  add_kind(ShapeKind::lane, Form::boundaries, boundary_colour, light);
  add_kind(ShapeKind::lane_centre, Form::line, centre_colour, light);
}

void MapShapes::add_kind(ShapeKind kind, Form form, Colour colour, std::optional<FaceColour> light) {
  auto& [chosen, first_outline] = kinds_[static_cast<std::size_t>(kind)];
  if (!first_outline) {
    first_outline = list_.outlines.size();
    for (const ChosenShape& one : chosen) add_stored_outline(world_, one.shape, list_);
  }
  for (std::uint32_t i = 0; i < chosen.size(); ++i) {
    if (light && chosen[i].light != *light) continue;
    list_.add(chosen[i].is_hole && form == Form::area ? Form::hole : form, colour, *first_outline + i);
  }
}

}  // namespace rasterfeed
