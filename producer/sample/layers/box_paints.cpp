#include "producer/sample/layers/box_paints.h"

#include "producer/sample/layers/value_colours.h"
#include "producer/sample/world/motion.h"

namespace rasterfeed {
namespace {

/// The measured speed, or else the speed since the last pose. It never looks at a later frame, which may be the future.
double speed_of(const View& view, StateRef ref, std::uint64_t frame) {
  const World& world = view.world;
  const Velocity measured = world.velocity_of(ref);
  if (const double speed = std::sqrt(double{measured.x} * measured.x + double{measured.y} * measured.y);
      std::isfinite(speed)) {
    return speed;
  }
  const std::optional<Point> velocity = velocity_since_last_pose(view, ref, frame);
  return velocity ? std::sqrt(velocity->x * velocity->x + velocity->y * velocity->y) : NAN;
}

double age_of(const ResolvedPaint& paint, const View& view, std::uint64_t frame) {
  const auto [from, to] = std::minmax(frame, view.subject.frame);
  if (paint.has_usual_range) return static_cast<double>(to - from) * view.config.step_time;
  return seconds_between(view.world, view.config, from, to);
}

/// The mark is a line from the box's centre to its front. A small box gets a longer one, or it would show no direction.
void make_heading_mark(Box& box, double pixels_a_metre) {
  constexpr double least_pixels = 3;
  const Turn turn = numpy_turn(box.yaw);
  const float length = std::max(std::abs(box.length) / 2, static_cast<float>(least_pixels / pixels_a_metre));
  box.x += 0.5 * length * turn.cosine;
  box.y += 0.5 * length * turn.sine;
  box.length = length;
  box.width *= 0;  // A width that is not finite stays so, and is refused as the box's would be.
}

bool may_show(const ResolvedPaint& paint, const View& view, std::int64_t offset) {
  if (offset >= 0) return offset == 0 || view.subject.frame + offset < view.world.frames();
  if (paint.element == Element::subject && !view.config.render_ego_history) return false;
  return static_cast<std::uint64_t>(-offset) <= view.frames_before();
}

}  // namespace

void add_box_paint(const ResolvedPaint& paint, const View& view, AgentBoxes& boxes, ShapeList& list) {
  using enum PaintValue;
  const World& world = view.world;
  Attribute values = paint.value == attribute ? world.details().attribute(paint.attribute) : Attribute{};
  if (values.kind.type == AttributeType::text) values = {};
  const auto value_of = [&](const Box& box, std::uint64_t frame) {
    if (paint.value == speed) return speed_of(view, AgentBoxes::state_of(box), frame) * view.augmentation.scale;
    if (paint.value == attribute) return world.number_of(values, AgentBoxes::state_of(box));
    const Turn turn = numpy_turn(box.yaw);
    return direction_value(paint.value, view, {turn.cosine, turn.sine});
  };

  for (const std::int64_t offset : paint.frames) {
    if (!may_show(paint, view, offset)) continue;
    // Many steps of many agents could fill the memory before a draw list refused them.
    if (std::size_t{5} * list.box_count > most_list_points) refuse_too_many_points();
    const std::uint64_t frame = view.subject.frame + offset;
    const Colour colour = paint.value == age ? colour_for(paint, age_of(paint, view, frame)) : rgb(paint.colour);
    const std::size_t first = list.shapes.size();
    if (paint.element == Element::subject) {
      boxes.add_subject(frame, colour, AgentBoxes::Overlap::filled);
    } else {
      const ClassMask classes = paint.agent_class ? mask_of(*paint.agent_class) : all_classes;
      boxes.add_others(frame, classes, colour, AgentBoxes::Overlap::filled);
    }
    for (Shape& shape : std::span(list.shapes).subspan(first)) {
      Box& box = list.boxes[shape.first];
      if (paint.value != none && paint.value != age) shape.colour = colour_for(paint, value_of(box, frame));
      if (paint.view == BoxView::heading) make_heading_mark(box, list.pixels_a_metre());
    }
  }
}

}  // namespace rasterfeed
