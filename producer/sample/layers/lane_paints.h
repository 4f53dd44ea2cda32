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
  struct NearbyShape {
    std::uint32_t shape;
    ShapeKind kind;
    // The numbers of its outlines in the shape list, once they are added.
    std::optional<std::uint32_t> stored;
    std::optional<std::uint32_t> widened;
  };

  static std::vector<NearbyShape>& emptied_near();
  const Feature& feature_of(const NearbyShape& near) const;
  std::uint32_t stored_outline(NearbyShape& near);
  /// A lane's own boundaries, or else two beside its centre line.
  std::uint32_t area_outline(NearbyShape& near);

  void add_lane(const ResolvedPaint& paint, NearbyShape& lane);
  void add_by_direction(const ResolvedPaint& paint, Form form, std::uint32_t outline);
  void add_boundary(const NearbyShape& lane, bool is_left, Colour colour);
  void add_markings(const ResolvedPaint& paint, const NearbyShape& lane, LinkKind side);
  void add_road_area(Colour colour);

  const View& view_;
  const MapArrays& map_;
  ShapeList& list_;
  double reach_;  ///< From the picture's centre to its corners, in metres.
  std::vector<NearbyShape>& near_;
};

}  // namespace rasterfeed
