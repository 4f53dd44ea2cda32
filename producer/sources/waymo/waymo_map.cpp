#include "producer/sources/waymo/waymo_map.h"

#include <bit>
#include <cstring>
#include <unordered_map>
#include <utility>

// The numbers are the field numbers of Waymo's map.proto.
namespace rasterfeed {
namespace {

using namespace protobuf;

struct MapPoint {
  Point place;
  double z;
};

MapPoint read_point(pbf_reader message) {
  MapPoint point{};
  // Most of a record is points, and Waymo writes each as x, y and z in turn. That form is read without parsing.
  constexpr std::size_t field_bytes = 1 + sizeof(double);
  const auto* const bytes = reinterpret_cast<const std::uint8_t*>(message.data().data());
  if (std::endian::native == std::endian::little && message.length() == 3 * field_bytes && bytes[0] == as_double(1) &&
      bytes[field_bytes] == as_double(2) && bytes[2 * field_bytes] == as_double(3)) {
    std::memcpy(&point.place.x, bytes + 1, sizeof(double));
    std::memcpy(&point.place.y, bytes + field_bytes + 1, sizeof(double));
    std::memcpy(&point.z, bytes + 2 * field_bytes + 1, sizeof(double));
    return point;
  }
  while (message.next()) {
    // clang-format off
    switch (message.tag_and_type()) {
      case as_double(1): point.place.x = message.get_double(); break;
      case as_double(2): point.place.y = message.get_double(); break;
      case as_double(3): point.z = message.get_double(); break;
      default: message.skip();
    }
    // clang-format on
  }
  return point;
}

FeatureType marking_of(std::int64_t number) {
  using enum FeatureType;
  return look_up(std::array{unknown, broken_white, solid_white, double_solid_white, broken_yellow, double_broken_yellow,
                            solid_yellow, double_solid_yellow, passing_yellow},
                 number, unknown);
}

void read_ids(pbf_reader body, unsigned number, LinkKind kind, MapFeature& source) {
  for_each_integer(body, number, [&](std::int64_t id) {
    source.links.push_back({std::to_string(id), {.kind = kind}});
  });
}

void read_lane_side(pbf_reader body, bool left, MapFeature& lane) {
  for_each_message(body, left ? 11 : 12, [&](pbf_reader neighbour) {
    const auto index = [neighbour](unsigned number) {
      return static_cast<std::int32_t>(integer_in(neighbour, number));
    };
    lane.links.push_back({std::to_string(integer_in(neighbour, 1)),
                          {no_feature, index(2), index(3), index(4), index(5),
                           left ? LinkKind::left_neighbour : LinkKind::right_neighbour}});
  });
  FeatureType& marking = left ? lane.feature.left_marking : lane.feature.right_marking;
  bool is_first = true;
  for_each_message(body, left ? 13 : 14, [&](pbf_reader boundary) {
    const Link link{.first = static_cast<std::int32_t>(integer_in(boundary, 1)),
                    .last = static_cast<std::int32_t>(integer_in(boundary, 2)),
                    .kind = left ? LinkKind::left_boundary : LinkKind::right_boundary,
                    .type = marking_of(integer_in(boundary, 4))};
    lane.links.push_back({std::to_string(integer_in(boundary, 3)), link});
    if (std::exchange(is_first, false)) marking = link.type;
  });
}

void read_lane(pbf_reader body, MapFeature& lane) {
  using enum FeatureType;
  constexpr double metres_a_second_in_mph = 0.44704;
  lane.feature.type = look_up(std::array{unknown, freeway, street, bike}, integer_in(body, 2), unknown);
  if (integer_in(body, 3) != 0) lane.feature.flags |= Feature::interpolating;
  for (pbf_reader field = body; field.next(1, pbf_wire_type::fixed64);) {
    if (const double mph = field.get_double(); mph > 0) lane.feature.speed_limit = mph * metres_a_second_in_mph;
  }
  read_ids(body, 10, LinkKind::successor, lane);
  read_ids(body, 9, LinkKind::predecessor, lane);
  for (const bool left : {true, false}) read_lane_side(body, left, lane);
}

/// All but the points.
void read_meaning(pbf_reader body, MapFeature& source) {
  using enum FeatureType;
  const FeatureKind kind = source.feature.kind;
  if (kind == FeatureKind::lane) read_lane(body, source);
  if (kind == FeatureKind::stop_sign) read_ids(body, 1, LinkKind::controlled, source);
  if (kind == FeatureKind::road_line) source.feature.type = marking_of(integer_in(body, 1));
  if (kind == FeatureKind::road_edge) {
    source.feature.type = look_up(std::array{unknown, boundary, median}, integer_in(body, 1), unknown);
  }
}

[[gnu::flatten]] void read_points(pbf_reader body, unsigned number, bool lossless, FeaturePart& part) {
  constexpr std::size_t usual_point_bytes = 29;
  part.points.reserve(part.points.empty() ? body.length() / usual_point_bytes : 0);
  for_each_message(body, number, [&](pbf_reader message) {
    const MapPoint point = read_point(message);
    part.points.push_back(point.place);
    if (lossless) part.z.push_back(point.z);
  });
}

/// A feature of an unknown kind keeps only its id.
MapFeature read_feature(pbf_reader message, bool lossless) {
  struct Layout {
    unsigned number, points_number;
    FeatureKind kind;
    PartRole role;
    std::size_t least_points;
  };
  using enum FeatureKind;
  constexpr Layout layouts[] = {{3, 8, lane, PartRole::line, 2},         {4, 2, road_line, PartRole::line, 2},
                                {5, 2, road_edge, PartRole::line, 2},    {7, 2, stop_sign, PartRole::line, 1},
                                {8, 1, crosswalk, PartRole::outline, 3}, {9, 1, speed_bump, PartRole::outline, 3},
                                {10, 1, driveway, PartRole::outline, 3}};
  MapFeature source{.id = std::to_string(integer_in(message, 1)), .is_drawn = false};
  for (const Layout& layout : layouts) {
    pbf_reader search = message;
    if (source.is_drawn || !search.next(layout.number, pbf_wire_type::length_delimited)) continue;
    source.feature = {.kind = layout.kind, .flags = Feature::sampled};
    source.parts = {{layout.role}};
    FeaturePart& part = source.parts[0];
    for_each_message(message, layout.number, [&](pbf_reader body) {
      read_points(body, layout.points_number, lossless, part);
      if (lossless) read_optional([&] { read_meaning(body, source); });
    });
    source.is_drawn = part.points.size() >= layout.least_points;
  }
  return source;
}

/// A lane's stop point is the one that its first signal gives.
ScenarioLight read_light(pbf_reader signal, std::int64_t lane) {
  ScenarioLight light{std::to_string(lane)};
  read_optional([&] {
    for_each_message(signal, 3, [&light](pbf_reader message) {
      const MapPoint point = read_point(message);
      light = {light.lane, point.place.x, point.place.y, point.z};
    });
  });
  return light;
}

}  // namespace

void read_waymo_map(protobuf::pbf_reader message, bool lossless, Scenario& scenario) {
  for_each_message(message, 8, [&](pbf_reader feature) {
    if (scenario.features.size() == limits::map_elements)
      fail_input("it has over {} map features", limits::map_elements);
    scenario.features.push_back(read_feature(feature, lossless));
  });

  std::unordered_map<std::int64_t, std::size_t> lights;
  std::uint32_t frame = 0;
  for_each_message(message, 7, [&](pbf_reader signals) {
    if (frame == scenario.timestamps.size()) return;
    for_each_message(signals, 1, [&](pbf_reader signal) {
      const std::int64_t lane = integer_in(signal, 1);
      const auto [light, is_new] = lights.try_emplace(lane, lights.size());
      if (lights.size() > most_lights_a_scene || scenario.signals.size() == limits::rows_a_scene) {
        fail_input("dynamic_map_states has over {} lanes or {} states", most_lights_a_scene, limits::rows_a_scene);
      }
      if (is_new) scenario.lights.push_back(read_light(signal, lane));
      const auto number = static_cast<std::uint64_t>(integer_in(signal, 2));
      const bool is_known = number <= static_cast<std::uint64_t>(SignalState::flashing_yellow);
      scenario.signals.push_back({frame,
                                  {static_cast<std::uint16_t>(light->second),
                                   is_known ? static_cast<SignalState>(number) : SignalState::unknown}});
    });
    ++frame;
  });
}

}  // namespace rasterfeed
