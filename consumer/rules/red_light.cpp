// A stop line is where a lane with a traffic light begins, with two exceptions. Lyft's map gives the light also to the
// lane that leads up to the junction. And the store cuts a scenario's long lanes into pieces, each with the light.

#include "consumer/rules/plane.h"
#include "consumer/rules/rules.h"

namespace rasterfeed::rules {
namespace {

constexpr double half_a_stop_line_metres = 1.75;  // For a lane that is only a centre line.
constexpr double joint_metres = 1.5;

class LaneShape {
 public:
  LaneShape(const World& world, std::uint32_t shape)
      : map_(world.map()), shape_(shape), points_(world.points_of(shape)) {}

  bool is_lane() const {
    return points_.size() > 1 && (has_boundaries() || map_.kinds[shape_] == ShapeKind::lane_centre);
  }
  Point start() const { return has_boundaries() ? middle(0, points_.size() - 1) : point(0); }
  Point end() const {
    return has_boundaries() ? middle(points_.size() / 2 - 1, points_.size() / 2) : point(points_.size() - 1);
  }

  bool is_entered(Point from, Point to) const {
    const auto [left, right] = entrance();
    return leftness(from, left, right) <= 0 && leftness(to, left, right) > 0 && leftness(left, from, to) >= 0 &&
           leftness(right, from, to) <= 0;
  }

  std::span<const std::uint64_t> faces() const { return of_faces(map_.face_ids); }
  bool shares_a_light_with(const LaneShape& other) const {
    return std::ranges::find_first_of(faces(), other.faces()) != faces().end();
  }
  /// The most permissive of the lit faces, so that a green arrow beside a red light lets the lane go.
  FaceColour light(const ActiveFaces& active) const {
    FaceColour light = FaceColour::none;
    for (std::size_t face = 0; face < faces().size(); ++face) {
      const FaceColour colour = of_faces(map_.face_colours)[face];
      if (colour == FaceColour::none || !active.contains(faces()[face])) continue;
      light = light == FaceColour::none ? colour : std::min(light, colour);
    }
    return light;
  }

 private:
  bool has_boundaries() const { return map_.kinds[shape_] == ShapeKind::lane; }
  Point point(std::uint64_t i) const { return {map_.x[points_.begin + i], map_.y[points_.begin + i]}; }
  Point middle(std::uint64_t i, std::uint64_t j) const {
    return {(point(i).x + point(j).x) / 2, (point(i).y + point(j).y) / 2};
  }
  template <typename T>
  std::span<const T> of_faces(std::span<const T> column) const {
    const auto starts = map_.face_starts;
    return column.subspan(starts[shape_] - starts[0], starts[shape_ + 1] - starts[shape_]);
  }

  /// Its left end, and its right one.
  std::array<Point, 2> entrance() const {
    if (has_boundaries()) return {point(0), point(points_.size() - 1)};
    const auto [x, y] = point(0);
    const double scale = half_a_stop_line_metres / distance_between(point(0), point(1));
    const Point left = {(y - point(1).y) * scale, (point(1).x - x) * scale};
    return {Point{x + left.x, y + left.y}, Point{x - left.x, y - left.y}};
  }

  const MapArrays& map_;
  std::uint32_t shape_;
  Rows points_;
};

bool is_later_piece(const World& world, std::uint32_t shape) {
  if (shape == 0) return false;
  const LaneShape lane(world, shape);
  const LaneShape before(world, shape - 1);
  return before.is_lane() && before.end() == lane.start() && before.shares_a_light_with(lane);
}

bool flashes(const World& world, std::uint32_t shape, std::uint64_t frame) {
  const Feature* const lane = world.features().of_shape(shape);
  return lane != nullptr && world.details().signal_of(lane->key, frame) == SignalState::flashing_red;
}

bool leads_up_to_junction(const World& world, std::uint32_t shape) {
  const LaneShape lane(world, shape);
  return std::ranges::any_of(world.shapes_near(lane.end(), joint_metres), [&](std::uint32_t other) {
    const LaneShape next(world, other);
    return other != shape && next.is_lane() && next.shares_a_light_with(lane) &&
           distance_between(next.start(), lane.end()) < joint_metres && !is_later_piece(world, other);
  });
}

}  // namespace

bool runs_red_light(const World& world, std::uint64_t frame, Point from, Point to, const Level& level) {
  const ActiveFaces active = world.active_faces(frame);
  if (active.empty()) return false;
  std::vector<std::uint32_t> red_lanes;
  for (const std::uint32_t shape : world.shapes_near(to, distance_between(from, to) + half_a_stop_line_metres)) {
    const LaneShape lane(world, shape);
    if (!lane.is_lane() || !lane.is_entered(from, to) || !level.has_shape(shape)) continue;
    const FaceColour light = lane.light(active);
    if (light == FaceColour::red && flashes(world, shape, frame)) return false;
    if (light == FaceColour::red) red_lanes.push_back(shape);
    // Lanes fan out from a stop line, and the vehicle may yet take the one that is free to go.
    if (light == FaceColour::green || light == FaceColour::yellow || lane.faces().empty()) return false;
  }
  return std::ranges::any_of(red_lanes, [&](std::uint32_t shape) {
    return !is_later_piece(world, shape) && !leads_up_to_junction(world, shape);
  });
}

}  // namespace rasterfeed::rules
