#pragma once

#include <bitset>

#include "common/config/elements.h"
#include "producer/draw_list/draw_list.h"
#include "producer/sample/world/view.h"

namespace rasterfeed {

/// The map's shapes that one sample shows. It adds them to the list's latest layer, and projects each at most once.
/// A thread may have one at a time.
class MapPainter {
 public:
  MapPainter(const Maps& maps, const View& view, std::span<const std::uint64_t> active_faces, DrawList& list);

  /// `shapes` count from the map's first, and ascend.
  void take(Rows map, std::span<const std::uint32_t> shapes);

  void add(Element element, Colour colour);
  /// Lanes' boundaries, or the middle lines of lanes that have none.
  void add_lanes_with(FaceColour light, Colour boundary_colour, Colour centre_colour);
  /// In the order in which they first occur among the lanes taken, on the image or not.
  std::span<const FaceColour> lights() const { return std::span(lights_).first(light_count_); }

 private:
  /// In the draw list, with its last point in front as well.
  struct Outline {
    std::uint64_t shape;
    FaceColour light;
    std::span<const double> x = {}, y = {};
    std::uint32_t first_point = 0;
    std::uint32_t points = 0;
    std::array<PixelBox, 2> halves = {};

    PixelBox box() const { return merged(halves[0], halves[1]); }
  };
  static constexpr std::size_t kinds = static_cast<std::size_t>(ShapeKind::stop_sign) + 1;

  FaceColour light_of(std::uint64_t lane) const;
  bool is_off_image(const Bounds& bounds) const;
  const std::vector<Outline>& projected(ShapeKind kind);

  void add_areas(ShapeKind kind, Colour colour);
  void add_outlines(ShapeKind kind, Colour colour);
  void add_line(const Outline& line, Colour colour);
  void add_boundaries(const Outline& lane, Colour colour);
  void add_middle(const Outline& lane, Colour colour);

  const Maps& maps_;
  const Matrix<3> matrix_;
  std::span<const std::uint64_t> active_faces_;
  std::bitset<4096> maybe_active_;  ///< By the low bits of a face's id, which is a hash.
  DrawList& list_;
  std::array<FaceColour, 4> lights_{};
  std::size_t light_count_ = 0;
  std::array<std::vector<Outline>, kinds>& outlines_;
};

}  // namespace rasterfeed
