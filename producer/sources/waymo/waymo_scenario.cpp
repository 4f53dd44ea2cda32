#include "producer/sources/waymo/waymo_scenario.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <protozero/pbf_reader.hpp>
#include <unordered_map>

#include "common/base/limits.h"
#include "producer/sources/scenario/outlines.h"

// The numbers are the field numbers of Waymo's scenario.proto and map.proto. Each is matched together with its wire
// type, so that a field of another type is passed over like an unknown one.
namespace rasterfeed {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

constexpr std::uint32_t as_varint(unsigned number) { return protozero::tag_and_type(number, pbf_wire_type::varint); }
constexpr std::uint32_t as_double(unsigned number) { return protozero::tag_and_type(number, pbf_wire_type::fixed64); }
constexpr std::uint32_t as_float(unsigned number) { return protozero::tag_and_type(number, pbf_wire_type::fixed32); }
constexpr std::uint32_t as_bytes(unsigned number) {
  return protozero::tag_and_type(number, pbf_wire_type::length_delimited);
}

template <typename Visit>
void for_each_message(pbf_reader message, unsigned number, const Visit& visit) {
  while (message.next(number, pbf_wire_type::length_delimited)) visit(message.get_message());
}

/// The value of an integer field, or 0 if it is absent.
std::int64_t integer_in(pbf_reader message, unsigned number) {
  std::int64_t value = 0;
  while (message.next(number, pbf_wire_type::varint)) value = message.get_int64();
  return value;
}

template <typename Value, std::size_t count>
Value look_up(const std::array<Value, count>& table, std::int64_t number, Value otherwise) {
  return static_cast<std::uint64_t>(number) < count ? table[number] : otherwise;
}

/// Nothing if the state is not valid. A few of the dataset's boxes have a negative side, which is made positive.
std::optional<TrackState> read_state(pbf_reader message) {
  TrackState state{};
  bool valid = false;
  while (message.next()) {
    // clang-format off
    switch (message.tag_and_type()) {
      case as_double(2): state.x = message.get_double(); break;
      case as_double(3): state.y = message.get_double(); break;
      case as_float(5): state.length = std::abs(message.get_float()); break;
      case as_float(6): state.width = std::abs(message.get_float()); break;
      case as_float(7): state.height = std::abs(message.get_float()); break;
      case as_float(8): state.yaw = message.get_float(); break;
      case as_varint(11): valid = message.get_uint64() != 0; break;
      default: message.skip();
    }
    // clang-format on
  }
  return valid ? std::optional(state) : std::nullopt;
}

/// In the 20 s split some tracks have a few states more or fewer than there are timestamps.
ScenarioTrack read_track(pbf_reader message, std::size_t frames) {
  using enum AgentClass;
  ScenarioTrack track{
      .name = std::to_string(integer_in(message, 1)),
      .agent_class = look_up(std::array{not_set, car, pedestrian, cyclist}, integer_in(message, 2), unknown)};
  std::uint32_t frame = 0;
  for_each_message(message, 3, [&](pbf_reader part) {
    if (const auto state = read_state(part); state && frame < frames) {
      track.frames.push_back(frame);
      track.states.push_back(*state);
    }
    ++frame;
  });
  return track;
}

Point read_point(pbf_reader message) {
  Point point{};
  while (message.next()) {
    if (message.tag_and_type() == as_double(1)) {
      point.x = message.get_double();
    } else if (message.tag_and_type() == as_double(2)) {
      point.y = message.get_double();
    } else {
      message.skip();
    }
  }
  return point;
}

/// The dataset gives a stop sign only a position.
std::vector<Point> octagon_around(Point centre) {
  constexpr double radius = 1;
  std::vector<Point> corners(8);
  for (int i = 0; i < 8; ++i) {
    const double angle = (i + 0.5) * std::numbers::pi / 4;
    corners[i] = {centre.x + radius * std::cos(angle), centre.y + radius * std::sin(angle)};
  }
  return corners;
}

/// Nothing for a feature of an unknown kind, or with too few points to draw.
std::optional<ScenarioShape> read_feature(pbf_reader message, std::int64_t id) {
  struct Feature {
    unsigned number, points_number;
    ShapeKind kind;
  };
  using enum ShapeKind;
  constexpr Feature features[] = {{3, 8, lane_centre}, {4, 2, road_line},  {5, 2, road_edge}, {7, 2, stop_sign},
                                  {8, 1, crosswalk},   {9, 1, speed_bump}, {10, 1, driveway}};
  for (const Feature& feature : features) {
    ScenarioShape shape{.kind = feature.kind};
    for_each_message(message, feature.number, [&](pbf_reader body) {
      for_each_message(body, feature.points_number,
                       [&](pbf_reader point) { shape.points.push_back(read_point(point)); });
    });
    if (shape.kind == stop_sign && !shape.points.empty()) shape.points = octagon_around(shape.points.back());
    if (shape.points.size() < least_points(shape.kind)) continue;
    shape.name = fmt::format("map feature {}", id);
    return shape;
  }
  return std::nullopt;
}

void read_map(pbf_reader message, Scenario& scenario) {
  std::unordered_map<std::int64_t, std::size_t> lanes;
  for_each_message(message, 8, [&](pbf_reader feature) {
    const std::int64_t id = integer_in(feature, 1);
    std::optional<ScenarioShape> shape = read_feature(feature, id);
    if (shape && shape->kind == ShapeKind::lane_centre) lanes[id] = scenario.shapes.size();
    if (shape) scenario.shapes.push_back(std::move(*shape));
  });

  using enum FaceColour;
  constexpr std::array colours = {none, red, yellow, green, red, yellow, green, red, yellow};
  const std::size_t frames = scenario.timestamps.size();
  std::size_t frame = 0;
  std::size_t light_states = 0;
  for_each_message(message, 7, [&](pbf_reader signals) {
    if (frame == frames) return;
    for_each_message(signals, 1, [&](pbf_reader signal) {
      const auto lane = lanes.find(integer_in(signal, 1));
      if (lane == lanes.end()) return;
      std::vector<FaceColour>& lights = scenario.shapes[lane->second].lights;
      if (lights.empty()) light_states += frames;
      if (light_states > limits::scenario_bytes) {
        fail_input("dynamic_map_states has too many lanes for {} frames", frames);
      }
      lights.resize(frames);
      lights[frame] = std::max(lights[frame], look_up(colours, integer_in(signal, 2), none));
    });
    ++frame;
  });
}

std::int64_t nanoseconds(double seconds) {
  if (!(std::abs(seconds) < 9e9)) fail_input("timestamps_seconds has {}", seconds);
  return std::llround(seconds * 1e9);
}

std::uint32_t index_within(std::int64_t index, std::size_t count, std::string_view field) {
  if (static_cast<std::uint64_t>(index) >= count) fail_input("{} has {}, and must be below {}", field, index, count);
  return index;
}

Scenario read_scenario(pbf_reader message) {
  Scenario scenario;
  std::optional<std::int64_t> ego, present;
  for (pbf_reader field = message; field.next();) {
    if (field.tag_and_type() == as_bytes(5)) {
      scenario.name = field.get_string();
    } else if (field.tag_and_type() == as_double(1)) {
      scenario.timestamps.push_back(nanoseconds(field.get_double()));
    } else if (field.tag_and_type() == as_bytes(1)) {
      for (const double seconds : field.get_packed_double()) scenario.timestamps.push_back(nanoseconds(seconds));
    } else if (field.tag_and_type() == as_varint(6)) {
      ego = field.get_int64();
    } else if (field.tag_and_type() == as_varint(10)) {
      present = field.get_int64();
    } else {
      field.skip();
    }
  }
  const std::size_t frames = scenario.timestamps.size();
  if (scenario.name.empty() || frames == 0) {
    fail_input("it lacks scenario_id or timestamps_seconds, so it is no Scenario of the Motion dataset");
  }
  scenario.present = present ? index_within(*present, frames, "current_time_index") : no_frame;
  for_each_message(message, 2, [&](pbf_reader track) {
    if (scenario.tracks.size() == limits::rows_a_scene) fail_input("it has over {} tracks", limits::rows_a_scene);
    scenario.tracks.push_back(read_track(track, frames));
  });
  if (ego) scenario.ego_track = index_within(*ego, scenario.tracks.size(), "sdc_track_index");
  for_each_message(message, 11, [&](pbf_reader required) {
    const std::uint32_t track = index_within(integer_in(required, 1), scenario.tracks.size(), "tracks_to_predict");
    scenario.tracks[track].role = TrackRole::scored;
  });
  read_map(message, scenario);
  return scenario;
}

/// A test split may keep the future's timestamps, with no valid state.
void drop_empty_future(Scenario& scenario) {
  if (scenario.present == no_frame) return;
  std::uint32_t last = scenario.present;
  for (const ScenarioTrack& track : scenario.tracks)
    last = track.frames.empty() ? last : std::max(last, track.frames.back());
  scenario.timestamps.resize(last + 1);
}

bool is_tf_example(std::string_view record) {
  bool found = false;
  try {
    for_each_message(pbf_reader(record.data(), record.size()), 1, [&found](pbf_reader features) {
      for_each_message(features, 1, [&found](pbf_reader entry) {
        if (!entry.next(1, pbf_wire_type::length_delimited)) return;
        const std::string key = entry.get_string();
        found |= key.starts_with("state/") || key.starts_with("scenario/") || key.starts_with("roadgraph_samples/");
      });
    });
  } catch (const protozero::exception&) {
    return false;
  }
  return found;
}

/// A field that comes after bytes that cannot be parsed counts as absent.
bool has_field(std::string_view record, std::uint32_t tag_and_type) try {
  for (pbf_reader field(record.data(), record.size()); field.next(); field.skip()) {
    if (field.tag_and_type() == tag_and_type) return true;
  }
  return false;
} catch (const protozero::exception&) {
  return false;
}

}  // namespace

std::optional<std::string_view> other_waymo_product(std::string_view record) {
  const bool has_timestamps = has_field(record, as_double(1));
  const bool has_tracks = has_field(record, as_bytes(2));
  if (has_timestamps || (has_tracks && has_field(record, as_bytes(5)))) return std::nullopt;
  if (is_tf_example(record)) return "the tf_example form of Waymo Open Motion";
  const bool has_sensors = has_field(record, as_bytes(12)) || has_field(record, as_bytes(13));
  if (has_sensors && !has_field(record, as_bytes(1))) return "the lidar or camera data of Waymo Open Motion";
  return "another dataset, such as Waymo's Perception or End-to-End Driving";
}

Scenario parse_waymo_scenario(std::string_view record) {
  try {
    Scenario scenario = read_scenario(pbf_reader(record.data(), record.size()));
    drop_empty_future(scenario);
    return scenario;
  } catch (const protozero::exception&) {
    fail_input("its bytes are no Scenario message of the Motion dataset");
  }
}

}  // namespace rasterfeed
