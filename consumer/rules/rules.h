#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "consumer/rules/level.h"
#include "producer/sample/world/world.h"

namespace rasterfeed::rules {

struct Vehicle {
  Point centre;
  double yaw;
  double length, width;
};

/// The values are those of l5kit's CollisionType.
enum class Side : std::int8_t { front, rear, side };

struct Collision {
  Side side;
  std::size_t agent;
};

/// The first of the agents whose box touches the vehicle's, and the edge of the vehicle that it covers most of. This is
/// l5kit's rule, with its roundings. The three spans have one length. Only agents for which `counts` holds can be hit.
std::optional<Collision> first_collision(const Vehicle& vehicle, std::span<const Point> centres,
                                         std::span<const float> yaws, std::span<const Extent> extents,
                                         const std::function<bool(std::size_t agent)>& counts = {});

/// The search for the road stops at this distance.
inline constexpr double most_off_road_metres = 40;

/// How far the vehicle's furthest corner is from the road, or nothing if the map does not say where the road is.
///
/// The road is the map's lanes, drivable areas and driveways, and a strip along each centre line. A map that has only
/// lines, such as Waymo's, also has road on the left of its road edges.
std::optional<double> distance_off_road(const World& world, const Vehicle& vehicle, const Level& level = {});

/// Whether a move that ends in this frame crosses a stop line while every lane that begins there shows red. A flashing
/// red light is a stop sign, and does not count.
bool runs_red_light(const World& world, std::uint64_t frame, Point from, Point to, const Level& level = {});

/// Whether a vehicle is in a lane that leads against this unit vector, and neither in nor just beside one that leads
/// with it.
bool goes_wrong_way(const World& world, Point position, Point direction, const Level& level = {});

}  // namespace rasterfeed::rules
