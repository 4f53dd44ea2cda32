#include "producer/sources/waymo/waymo_scenario.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "common/base/limits.h"
#include "producer/sources/scenario/corrections.h"
#include "producer/sources/waymo/waymo_map.h"

// The numbers are the field numbers of Waymo's scenario.proto.
namespace rasterfeed {
namespace {

using namespace protobuf;

[[gnu::flatten]] RawState read_state(pbf_reader message) {
  RawState state{};
  while (message.next()) {
    // clang-format off
    switch (message.tag_and_type()) {
      case as_double(2): state.x = message.get_double(); break;
      case as_double(3): state.y = message.get_double(); break;
      case as_double(4): state.z = message.get_double(); break;
      case as_float(5): state.length = message.get_float(); break;
      case as_float(6): state.width = message.get_float(); break;
      case as_float(7): state.height = message.get_float(); break;
      case as_float(8): state.yaw = message.get_float(); break;
      case as_float(9): state.velocity_x = message.get_float(); break;
      case as_float(10): state.velocity_y = message.get_float(); break;
      case as_varint(11): state.valid = message.get_uint64() != 0 ? 1 : 0; break;
      default: message.skip();
    }
    // clang-format on
  }
  return state;
}

/// Whether the agent rows would lose this state. Nearly every state that is not valid has a z of under a millimetre and
/// nothing else, which is worth storing only in a track to predict.
bool needs_raw_state(const RawState& state, bool is_scored) {
  if (state.valid != 0) return state.length < 0 || state.width < 0 || state.height < 0;
  return state.x != 0 || state.y != 0 || state.length != 0 || state.width != 0 || state.height != 0 || state.yaw != 0 ||
         state.velocity_x != 0 || state.velocity_y != 0 || (is_scored && state.z != 0);
}

/// In the 20 s split some tracks have a few states more or fewer than there are timestamps. A few of the dataset's
/// boxes have a negative side, which is made positive.
void read_track(pbf_reader message, std::size_t frames, bool lossless, ScenarioTrack& track) {
  using enum AgentClass;
  const std::int64_t type = integer_in(message, 2);
  track.name = std::to_string(integer_in(message, 1));
  track.agent_class = look_up(std::array{not_set, car, pedestrian, cyclist}, type, unknown);
  track.type =
      look_up(std::array{"TYPE_UNSET", "TYPE_VEHICLE", "TYPE_PEDESTRIAN", "TYPE_CYCLIST"}, type, +"TYPE_OTHER");
  // A state that is valid takes at least this many bytes, unless its writer left zeros out.
  const std::size_t states = std::min(frames, message.length() / 32);
  track.frames.reserve(states);
  track.states.reserve(states);
  std::uint32_t frame = 0;
  for_each_message(message, 3, [&](pbf_reader part) {
    RawState state = read_state(part);
    state.frame = frame++;
    if (state.frame >= frames) return;
    if (lossless && needs_raw_state(state, track.role == TrackRole::scored)) track.raw_states.push_back(state);
    if (state.valid == 0) return;
    track.frames.push_back(state.frame);
    track.states.push_back(
        {state.x, state.y, state.yaw, std::abs(state.length), std::abs(state.width), std::abs(state.height)});
    track.state_details.push_back({state.z, {state.velocity_x, state.velocity_y}});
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

void read_tracks(pbf_reader message, bool lossless, Scenario& scenario) {
  std::vector<pbf_reader> tracks;
  for_each_message(message, 2, [&tracks](pbf_reader track) {
    if (tracks.size() == limits::rows_a_scene) fail_input("it has over {} tracks", limits::rows_a_scene);
    tracks.push_back(track);
  });
  scenario.tracks.resize(tracks.size());
  std::int32_t order = 0;
  for_each_message(message, 11, [&](pbf_reader required) {
    ScenarioTrack& track = scenario.tracks[index_within(integer_in(required, 1), tracks.size(), "tracks_to_predict")];
    if (track.role == TrackRole::scored) return;
    track.role = TrackRole::scored;
    track.detail = {.predict_order = order++, .difficulty = static_cast<std::int8_t>(integer_in(required, 2))};
  });
  for (std::size_t i = 0; i < tracks.size(); ++i)
    read_track(tracks[i], scenario.timestamps.size(), lossless, scenario.tracks[i]);
  if (!lossless) return;
  std::unordered_set<std::string> of_interest;
  read_optional(
      [&] { for_each_integer(message, 4, [&](std::int64_t id) { of_interest.insert(std::to_string(id)); }); });
  for (ScenarioTrack& track : scenario.tracks) track.detail.of_interest = of_interest.count(track.name);
}

Scenario read_scenario(pbf_reader message, bool lossless) {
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
  read_tracks(message, lossless, scenario);
  if (ego) scenario.ego_track = index_within(*ego, scenario.tracks.size(), "sdc_track_index");
  read_waymo_map(message, lossless, scenario);
  return scenario;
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

Scenario parse_waymo_scenario(std::string_view record, bool lossless) {
  try {
    Scenario scenario = read_scenario(pbf_reader(record.data(), record.size()), lossless);
    drop_unset_present(scenario);
    drop_empty_future(scenario);
    return scenario;
  } catch (const protozero::exception&) {
    fail_input("its bytes are no Scenario message of the Motion dataset");
  }
}

}  // namespace rasterfeed
