#include "consumer/rules/level.h"

#include "consumer/rules/plane.h"

namespace rasterfeed::rules {
namespace {

/// A bridge's deck is at least 5 m above the road below. Heights that are measured on one road differ by up to 2 m.
constexpr double level_metres = 3.5;
constexpr double steepest_grade = 0.3;
/// A vehicle this near a lane's line stands on the same ground.
constexpr double beside_lane_metres = 4;

struct Passing {
  double z = NAN;
  double distance = INFINITY;
};

/// Where a feature comes nearest to a point.
Passing passing_of(const FeatureMap& map, std::uint32_t feature, Point point) {
  Passing nearest;
  for (auto [part, end] = map.parts_of(feature); part < end; ++part) {
    const Polyline line = map.part(part);
    if (line.empty() || std::isnan(line.z[0])) continue;
    for (std::size_t i = 1; i < line.size(); ++i) {
      const auto [share, square] = nearest_on_segment(point, {line.x[i - 1], line.y[i - 1]}, {line.x[i], line.y[i]});
      if (square < nearest.distance) nearest = {line.z[i - 1] + share * (line.z[i] - line.z[i - 1]), square};
    }
  }
  return {nearest.z, std::sqrt(nearest.distance)};
}

/// Of the lanes at a point, the height that is nearest to `z`. NaN if none is within `most` metres of it.
double lane_height_near(const FeatureMap& map, Point point, double z, double most) {
  double found = NAN;
  for (const std::uint32_t feature : map.near(point, beside_lane_metres)) {
    if (map[feature].kind != FeatureKind::lane) continue;
    const Passing lane = passing_of(map, feature, point);
    if (lane.distance > beside_lane_metres || !(std::abs(lane.z - z) <= most)) continue;
    found = lane.z;
    most = std::abs(lane.z - z);
  }
  return found;
}

}  // namespace

std::optional<Level::Recorded> Level::recorded_in(std::uint64_t frame) const {
  if (track_ == no_track) {
    const EgoPose& pose = world_->ego_pose(frame);
    return Recorded{{pose.x, pose.y}, pose.z};
  }
  const std::optional<std::uint64_t> row = world_->find_row(track_, world_->rows_in(frame));
  if (!row) return std::nullopt;
  const Agents& agents = world_->scene().agents;
  return Recorded{agents.centroids[*row], world_->z_of({false, *row}) - agents.extents[*row][2] / 2};
}

const Level::Recorded& Level::nearest_recorded() const {
  if (nearest_) return *nearest_;
  Recorded& nearest = nearest_.emplace(Recorded{});
  if (world_ == nullptr || (track_ != no_track && world_->details().z.empty())) return nearest;
  double least = INFINITY;
  const auto consider = [&](std::uint64_t frame) {
    const std::optional<Recorded> recorded = recorded_in(frame);
    if (!recorded) return;
    // Where a path crosses over itself, the passage that is nearer in time is the likelier one.
    constexpr double metres_a_frame = 0.02;
    const double distance = distance_between(recorded->position, position_);
    const double cost = distance + metres_a_frame * std::abs(static_cast<double>(frame) - static_cast<double>(frame_));
    if (!(cost < least)) return;
    least = cost;
    nearest = *recorded;
  };
  consider(frame_);
  if (least < beside_lane_metres || (least < INFINITY && std::isnan(nearest.z))) return nearest;
  // The bound keeps the cost of a step from growing with the length of a log.
  constexpr std::uint64_t most_frames = 300;
  const SceneArrays& scene = world_->scene();
  const std::uint64_t first = std::max(scene.first_frame, frame_ - std::min(frame_, most_frames));
  const std::uint64_t end = std::min(scene.first_frame + scene.agent_starts.size() - 1, frame_ + most_frames);
  for (std::uint64_t frame = first; frame < end; ++frame) consider(frame);
  return nearest;
}

/// An agent that has left its recorded path has followed the road. So this walks from the path to the agent, and takes
/// the height of each lane on the way that goes on from the last.
Level::Height Level::on_road() const {
  if (on_road_) return *on_road_;
  constexpr double stride_metres = 5;
  constexpr double most_strides = 40;
  const auto [start, recorded_z] = nearest_recorded();
  const double distance = distance_between(start, position_);
  Height height{recorded_z, 0};
  if (std::isnan(height.z) || distance <= beside_lane_metres) return height;
  const int strides = static_cast<int>(std::min(std::ceil(distance / stride_metres), most_strides));
  for (int stride = 1; stride <= strides; ++stride) {
    const double share = static_cast<double>(stride) / strides;
    const Point point{std::lerp(start.x, position_.x, share), std::lerp(start.y, position_.y, share)};
    height.doubt += steepest_grade * distance / strides;
    const double z = lane_height_near(world_->features(), point, height.z, level_metres + height.doubt);
    if (!std::isnan(z)) height = {z, 0};
  }
  on_road_ = height;
  return height;
}

bool Level::is_shared_with(const Level& other) const {
  if (std::isnan(nearest_recorded().z + other.nearest_recorded().z)) return true;
  const Height own = on_road();
  const Height others = other.on_road();
  return std::abs(own.z - others.z) <= level_metres + own.doubt + others.doubt;
}

bool Level::has_shape(std::uint32_t shape) const {
  if (world_ == nullptr || shape == shape_on_level_) return true;
  const FeatureMap& map = world_->features();
  if (map.of_shape(shape) == nullptr) return true;
  const Recorded& recorded = nearest_recorded();
  if (std::isnan(recorded.z)) return true;
  const Passing passing = passing_of(map, map.shape_features[shape], position_);
  const auto is_apart = [&](Height height) {
    const double away = std::max(passing.distance - beside_lane_metres, 0.0);
    return std::abs(passing.z - height.z) > level_metres + height.doubt + steepest_grade * away;
  };
  // The last test asks whether the map's heights agree with the agents' at all. Some sources count them differently.
  if (is_apart({recorded.z, 0}) && is_apart(on_road()) &&
      !std::isnan(lane_height_near(map, recorded.position, recorded.z, level_metres))) {
    return false;
  }
  shape_on_level_ = shape;
  return true;
}

}  // namespace rasterfeed::rules
