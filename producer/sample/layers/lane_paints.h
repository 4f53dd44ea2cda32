#pragma once

#include "common/config/paints.h"
#include "producer/sample/world/view.h"
#include "producer/shape_list/shape_list.h"

namespace rasterfeed {

/// Adds the paints of the map that depend on what a shape means: lanes and lines by their type, lanes by a value, and
/// areas that the map does not store. They go to the list's latest layer. A thread may have one at a time.
class LanePaints {
 public:
  LanePaints(const View& view, ShapeList& list);

  void add(const ResolvedPaint& paint);

 private:
  /// A lane, a road line or a road edge that may reach the picture.
  struct Near {
    std::uint32_t shape;
    ShapeKind kind;
    // The numbers of its outlines in the shape list, once they are added.
    std::optional<std::uint32_t> stored;
    std::optional<std::uint32_t> widened;
  };

  static std::vector<Near>& emptied_near();
  const Feature& feature_of(const Near& near) const;
  std::uint32_t stored_outline(Near& near);
  /// A lane's own boundaries, or else two beside its centre line.
  std::uint32_t area_outline(Near& near);

  void add_lane(const ResolvedPaint& paint, Near& lane);
  void add_by_direction(const ResolvedPaint& paint, Form form, std::uint32_t outline);
  void add_boundary(const Near& lane, bool is_left, Colour colour);
  void add_markings(const ResolvedPaint& paint, const Near& lane, LinkKind side);
  void add_road_area(Colour colour);

  const View& view_;
  const MapArrays& map_;
  ShapeList& list_;
  double reach_;  ///< From the picture's centre to its corners, in metres.
  std::vector<Near>& near_;
};

}  // namespace rasterfeed
