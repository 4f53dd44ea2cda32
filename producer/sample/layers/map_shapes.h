#pragma once

#include "common/config/elements.h"
#include "producer/sample/world/view.h"
#include "producer/shape_list/shape_list.h"

namespace rasterfeed {

/// Returns the outline's number in the list.
inline std::uint32_t add_stored_outline(const World& world, std::uint32_t shape, ShapeList& list) {
  const MapArrays& map = world.map();
  const Rows points = world.points_of(shape);
  Outline& outline = list.outlines.emplace_back();
  outline.x = map.x.data() + points.begin;
  outline.y = map.y.data() + points.begin;
  outline.bounds = &map.bounds[shape];
  outline.first_point = map.point_starts[shape];
  outline.points = points.size();
  outline.is_lane = map.kinds[shape] == ShapeKind::lane;
  return list.outlines.size() - 1;
}

/// Chooses the shapes of the map that a sample shows, and adds them to the list's latest layer, element by element.
/// A thread may have one at a time.
class MapShapes {
 public:
  MapShapes(const View& view, ShapeList& list);

  void add(Element element, Colour colour);
  /// l5kit's picture, and under and over it the kinds of shape that Lyft's map lacks.
  void add_default_map();

 private:
  struct ChosenShape {
    std::uint32_t shape;
    FaceColour light;
    bool is_hole;
  };
  /// The chosen shapes of one kind.
  struct Kind {
    std::vector<ChosenShape> chosen;
    std::optional<std::uint32_t> first_outline;  ///< In the shape list, once the outlines are added.
  };
  using Kinds = std::array<Kind, static_cast<std::size_t>(ShapeKind::stop_sign) + 1>;

  static Kinds& emptied_kinds();
  void choose_hole(std::uint32_t hole);
  /// With `light`, only the lanes that show it.
  void add_kind(ShapeKind kind, Form form, Colour colour, std::optional<FaceColour> light = std::nullopt);
  /// Lanes' boundaries, and the middle lines of lanes that have none.
  void add_lanes_with(FaceColour light, Colour boundary_colour, Colour centre_colour);

  const World& world_;
  ShapeList& list_;
  Kinds& kinds_;
  /// In the order in which they first occur among the lanes that are near, on the image or not.
  std::array<FaceColour, 4> lights_{};
  std::size_t light_count_ = 0;
};

}  // namespace rasterfeed
