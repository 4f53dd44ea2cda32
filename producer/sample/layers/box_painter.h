#pragma once

#include "producer/draw_list/draw_list.h"
#include "producer/sample/world/view.h"

namespace rasterfeed {

using ClassMask = std::uint32_t;

inline constexpr ClassMask all_classes = ~0U;
constexpr ClassMask mask_of(AgentClass agent_class) { return 1U << (static_cast<unsigned>(agent_class) & 31); }

/// Adds agents' boxes to the list's latest layer.
class BoxPainter {
 public:
  enum class Overlap { empty, filled };  ///< l5kit's box channels leave it empty.

  BoxPainter(const View& view, float threshold, Overlap overlap, DrawList& list)
      : view_(view), matrix_(view.picture_from_world), threshold_(threshold), overlap_(overlap), list_(list) {}

  void add_others(std::uint64_t frame, ClassMask classes, Colour colour);
  void add_subject(std::uint64_t frame, Colour colour);

 private:
  struct Box {
    Point centre;
    float length, width, yaw;
    bool operator==(const Box&) const = default;
  };

  void add_vehicle(std::uint64_t frame);
  bool is_off_image(const Box& box) const;
  /// False if a corner is beyond the draw list's range.
  bool add(const Box& box);

  const View& view_;
  const Matrix<3> matrix_;
  float threshold_;
  Overlap overlap_;
  DrawList& list_;
  Colour colour_ = 0;
  std::uint32_t fill_ = 0;
};

}  // namespace rasterfeed
