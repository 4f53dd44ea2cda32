#pragma once

#include "producer/sample/world/view.h"
#include "producer/shape_list/shape_list.h"

namespace rasterfeed {

using ClassMask = std::uint32_t;

inline constexpr ClassMask all_classes = ~0U;
constexpr ClassMask mask_of(AgentClass agent_class) { return 1U << (static_cast<unsigned>(agent_class) & 31); }

/// Chooses the agents that a sample shows, and adds their boxes to the list's latest layer.
class AgentBoxes {
 public:
  enum class Overlap { empty, filled };  ///< What becomes of two boxes' overlap. l5kit's box channels leave it empty.

  AgentBoxes(const View& view, ShapeList& list);

  void add_others(std::uint64_t frame, ClassMask classes, Colour colour, Overlap overlap);
  void add_subject(std::uint64_t frame, Colour colour, Overlap overlap);

  /// The state that a box was made of.
  static StateRef state_of(const Box& box) { return {(box.origin & ego_bit) != 0, box.origin & ~ego_bit}; }

 private:
  static constexpr std::uint32_t ego_bit = 1U << 31;

  struct Picture {
    bool misses(const Box& box) const;

    Matrix<3> matrix;
    double pixels_a_metre;  ///< At most, along either axis.
    double width, height;
  };

  /// Writes in place, because a box that is put together first and then copied stalls the processor.
  static void read_box(const Agents& agents, std::uint32_t row, Box& box);
  Box ego_box(std::uint64_t frame) const;
  /// Makes shapes of the `count` boxes that were written after the list's last.
  void add_written(std::uint32_t count, Colour colour, Overlap overlap);

  const View& view_;
  const Agents& agents_;
  ShapeList& list_;
  float threshold_;
  Picture picture_;
};

}  // namespace rasterfeed
