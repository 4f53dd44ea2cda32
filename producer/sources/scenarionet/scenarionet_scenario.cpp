#include "producer/sources/scenarionet/scenarionet_scenario.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

namespace rasterfeed {
namespace {

using PickledKind = PickledValue::Kind;

constexpr std::size_t most_attributes = 64;

/// MetaDrive gives its obstacles no size. Its barriers stand across their heading.
void give_size(std::string_view type, TrackState& box) {
  using Size = std::array<double, 3>;
  constexpr std::pair<std::string_view, Size> sizes[] = {{"TRAFFIC_CONE", {0.4, 0.4, 0.7}},
                                                         {"TRAFFIC_BARRIER", {0.3, 2, 1}}};
  if (box.length != 0 && box.width != 0) return;
  const Size usual = value_named(sizes, type, Size{1, 1, 1});
  if (box.length == 0) box.length = usual[0];
  if (box.width == 0) box.width = usual[1];
  if (box.height == 0) box.height = usual[2];
}

/// Unknown values count as equal.
bool is_same(const RawState& a, const RawState& b) {
  using Bytes = std::array<std::byte, sizeof a>;
  return std::bit_cast<Bytes>(a) == std::bit_cast<Bytes>(b);
}

bool holds_values(const RawState& state) {
  const auto is_value = [](double value) { return std::abs(value) > 0; };
  return std::ranges::any_of(std::initializer_list<double>{state.x, state.y, state.z, state.length, state.width,
                                                           state.height, state.yaw, state.velocity_x, state.velocity_y},
                             is_value);
}

class ScenarioNetReader {
 public:
  ScenarioNetReader(const PickledValue& root, bool lossless) : root_(root), lossless_(lossless) {}

  Scenario read() && {
    const PickledValue& tracks = query_.get(root_, "tracks");
    if (tracks.kind != PickledKind::dict || metadata_.kind != PickledKind::dict) {
      fail_input("it is no dict with tracks and metadata, so it is no scenario of ScenarioNet");
    }
    scenario_.name = query_.name(query_.get(root_, "id"));
    if (scenario_.name.empty()) scenario_.name = text("scenario_id");
    scenario_.host = text("map").size() <= host_id_bytes ? text("map") : "";
    read_timestamps();
    for (const auto& [id, track] : query_.entries(tracks)) read_track(query_.name(*id), *track);
    read_roles();
    read_scene_attributes();
    read_present();
    if (converter_.pads_test_split) drop_empty_future(scenario_);
    mark_key_frames();
    for (auto& [name, values] : state_attributes_) {
      scenario_.attributes.push_back({name, {AttributeScope::state, AttributeType::real}, std::move(values), {}});
    }
    read_scenarionet_map(query_, root_, converter_, scenario_);
    return std::move(scenario_);
  }

 private:
  std::string text(std::string_view key) { return query_.name(query_.get(metadata_, key)); }
  std::size_t frames() const { return scenario_.timestamps.size(); }

  /// Rounding gives some files a timestamp too many. MetaDrive's own step is 0.1 s.
  void read_timestamps() {
    const double length = PickleQuery::number(query_.get(root_, "length")).value_or(0);
    if (!(length >= 1 && length <= limits::rows_a_scene))
      fail_input("length must be 1 to {} frames", limits::rows_a_scene);
    const PickledValue& given = query_.get(metadata_, "ts");
    const std::optional<NumberTable> seconds = query_.numbers(given);
    const auto count = static_cast<std::size_t>(length);
    if (given.kind != PickledKind::none && (!seconds || seconds->rows < count || seconds->columns != 1)) {
      fail_input("metadata.ts must have a time in seconds for each of the {} frames", count);
    }
    const double step = PickleQuery::number(query_.get(metadata_, "sample_rate")).value_or(0.1);
    for (std::size_t frame = 0; frame < count; ++frame) {
      const double time = seconds ? seconds->at(frame) : static_cast<double>(frame) * step;
      if (!(std::abs(time) < 9e9)) fail_input("metadata.ts has {}, which is no time in seconds", time);
      scenario_.timestamps.push_back(std::llround(time * 1e9));
    }
  }

  /// One of a track's arrays. An optional one that is absent has no rows.
  NumberTable column(const std::string& track, const PickledValue& state, std::string_view key,
                     std::size_t least_columns, std::size_t most_columns, bool is_optional = false) {
    const PickledValue& value = query_.get(state, key);
    if (is_optional && value.kind == PickledKind::none) return {};
    std::optional<NumberTable> table = query_.numbers(value);
    if (!table || table->rows != frames() || table->columns < least_columns || table->columns > most_columns) {
      fail_input("track '{}': state.{} must have {} numbers for each of the {} frames", track.substr(0, 60), key,
                 least_columns, frames());
    }
    return std::move(*table);
  }

  void read_track(const std::string& id, const PickledValue& source) {
    using enum AgentClass;
    constexpr std::pair<std::string_view, AgentClass> classes[] = {
        {"VEHICLE", car}, {"PEDESTRIAN", pedestrian}, {"CYCLIST", cyclist}, {"UNSET", not_set}};
    query_.spend(sizeof(ScenarioTrack));
    const std::string type = query_.name(query_.get(source, "type"));
    ScenarioTrack& track = scenario_.tracks.emplace_back(ScenarioTrack{id, value_named(classes, type, unknown)});
    track.type = query_.name(query_.get(query_.get(source, "metadata"), "type"));
    if (track.type.empty()) track.type = type;

    const PickledValue& state = query_.get(source, "state");
    const NumberTable position = column(id, state, "position", 2, 3);
    const NumberTable heading = column(id, state, "heading", 1, 1);
    const NumberTable valid = column(id, state, "valid", 1, 1);
    const bool is_obstacle = track.agent_class == unknown;
    const NumberTable length = column(id, state, "length", 1, 1, is_obstacle);
    const NumberTable width = column(id, state, "width", 1, 1, is_obstacle);
    const NumberTable height = column(id, state, "height", 1, 1, true);
    const NumberTable velocity = column(id, state, "velocity", 2, 3, true);
    const auto number = static_cast<std::uint32_t>(scenario_.tracks.size() - 1);
    const bool is_ego = id == ego_id_;
    for (std::uint32_t frame = 0; frame < frames(); ++frame) {
      const bool is_valid = valid.at(frame) != 0;
      if (!is_valid && !lossless_) continue;
      const auto at = [frame](const NumberTable& table, std::size_t axis, double absent) {
        return table.rows > 0 && axis < table.columns ? table.at(frame, axis) : absent;
      };
      TrackState box{position.at(frame), position.at(frame, 1), heading.at(frame),
                     at(length, 0, 0),   at(width, 0, 0),       at(height, 0, 0)};
      StateDetail detail{at(position, 2, NAN), {float(at(velocity, 0, NAN)), float(at(velocity, 1, NAN))}};
      const RawState recorded = as_raw_state(box, detail, number, frame, is_valid);
      if (!is_valid) {
        if (holds_values(recorded)) scenario_.recorded.states.push_back(recorded);
        continue;
      }
      if (is_obstacle) give_size(type, box);
      correct_state(is_ego, box, detail);
      track.frames.push_back(frame);
      track.states.push_back(box);
      track.state_details.push_back(detail);
      if (lossless_ && !is_same(recorded, as_raw_state(box, detail, number, frame, true)))
        scenario_.recorded.states.push_back(recorded);
    }
    read_state_attributes(state, track);
    states_ += track.states.size();
  }

  void correct_state(bool is_ego, TrackState& box, StateDetail& detail) const {
    // A few of Waymo's boxes have a negative side.
    for (double* side : {&box.length, &box.width, &box.height}) *side = std::abs(*side);
    if (converter_.velocities_look_ahead >= (is_ego ? Converter::Tracks::ego : Converter::Tracks::all))
      detail.velocity = {};
    if (converter_.tracks_lack_z && detail.z == 0) detail.z = NAN;
    if (!is_ego) return;
    if (converter_.swaps_ego_sides && box.width > box.length) std::swap(box.length, box.width);
    if (converter_.ego_z_is_ground) detail.z += box.height / 2;
    if (converter_.ego_middle_ahead != 0) move_ahead(box, converter_.ego_middle_ahead);
  }

  /// Any other array that has one number a frame.
  void read_state_attributes(const PickledValue& state, const ScenarioTrack& track) {
    constexpr std::string_view known[] = {"", "position", "heading", "valid", "length", "width", "height", "velocity"};
    for (const auto& [key, value] : query_.entries(state)) {
      const std::string name = query_.name(*key);
      if (std::ranges::count(known, name) > 0) continue;
      if (state_attributes_.size() == most_attributes && !state_attributes_.contains(name)) continue;
      const std::optional<NumberTable> table = query_.numbers(*value);
      if (!table || table->rows != frames() || table->columns != 1) continue;
      std::vector<std::int64_t>& values = state_attributes_[name];
      query_.spend(states_ - std::min(states_, values.size()));
      values.resize(states_, no_value);
      for (const std::uint32_t frame : track.frames) values.push_back(real_value(table->at(frame)));
    }
  }

  void read_roles() {
    std::map<std::string_view, ScenarioTrack*> by_id;
    for (ScenarioTrack& track : scenario_.tracks) by_id[track.name] = &track;
    const auto find = [&by_id](const std::string& id, std::string_view field) -> ScenarioTrack& {
      if (!by_id.contains(id)) fail_input("metadata.{} has '{}', which is no track's id", field, id.substr(0, 60));
      return *by_id[id];
    };
    if (!ego_id_.empty()) scenario_.ego_track = &find(ego_id_, "sdc_id") - scenario_.tracks.data();
    for (const std::string& id : query_.names(query_.get(metadata_, "objects_of_interest"))) {
      if (!by_id.contains(id)) continue;
      by_id[id]->detail.of_interest = 1;
      if (converter_.predicts_focal_track) by_id[id]->role = TrackRole::scored;
    }
    const PickledValue& to_predict = query_.get(metadata_, "tracks_to_predict");
    if (to_predict.kind != PickledKind::dict && to_predict.kind != PickledKind::none) {
      fail_input("metadata.tracks_to_predict must be a dict by track id");
    }
    std::int32_t order = 0;
    for (const auto& [id, entry] : query_.entries(to_predict)) {
      ScenarioTrack& track = find(query_.name(*id), "tracks_to_predict");
      track.role = converter_.predicts_focal_track ? TrackRole::focal : TrackRole::scored;
      track.detail.predict_order = order++;
      const PickledValue& difficulty = query_.get(*entry, "difficulty");
      if (difficulty.kind == PickledKind::integer)
        track.detail.difficulty = static_cast<std::int8_t>(difficulty.integer);
    }
    if (to_predict.kind != PickledKind::none) return;
    score_road_users(scenario_);
    if (!lossless_) return;
    for (const auto& [id, summary] : query_.entries(query_.get(metadata_, "object_summary"))) {
      const auto track = by_id.find(query_.name(*id));
      if (track == by_id.end()) continue;
      const auto number = [this, entry = summary](std::string_view key) {
        return PickleQuery::number(query_.get(*entry, key)).value_or(NAN);
      };
      scenario_.recorded.tracks.push_back({static_cast<std::uint64_t>(track->second - scenario_.tracks.data()),
                                           number("moving_distance"), number("valid_length") / number("track_length")});
    }
  }

  void read_present() {
    const PickledValue& stated = query_.get(metadata_, "current_time_index");
    if (const std::optional<double> frame = PickleQuery::number(stated)) {
      if (!(*frame >= 0 && *frame < static_cast<double>(frames()))) {
        fail_input("metadata.current_time_index is {}, but there are {} frames", *frame, frames());
      }
      scenario_.present = static_cast<std::uint32_t>(*frame);
      // A file that names tracks to predict from frame 0 means that frame, unless it is Waymo's.
      if (converter_.dataset == "waymo" || query_.get(metadata_, "tracks_to_predict").items.empty())
        drop_unset_present(scenario_);
      return;
    }
    if (stated.kind != PickledKind::none) fail_input("metadata.current_time_index must be a whole number");
    // A sample of nuScenes' prediction task does not state its present. It has 6 s of future, and up to 2 s of past.
    constexpr std::size_t future = 60, longest_past = 20;
    const bool is_task =
        converter_.omits_present && query_.get(metadata_, "tracks_to_predict").kind == PickledKind::dict;
    if (is_task && frames() > future && frames() <= future + 1 + longest_past)
      scenario_.present = frames() - 1 - future;
  }

  void mark_key_frames() {
    if (converter_.key_frame_seconds == 0 || frames() < 2) return;
    const double seconds =
        (static_cast<double>(scenario_.timestamps[1]) - static_cast<double>(scenario_.timestamps[0])) / 1e9;
    // A file that someone has thinned to its key frames has no others.
    const double step = std::min(std::round(converter_.key_frame_seconds / seconds), 255.0);
    if (step > 1) scenario_.key_frame_step = static_cast<std::uint8_t>(step);
  }

  /// The single numbers and texts among the metadata.
  void read_scene_attributes() {
    // These have columns of their own.
    constexpr std::string_view known[] = {
        "", "id", "scenario_id", "sdc_id", "sdc_track_index", "current_time_index", "track_length"};
    for (const auto& [key, value] : query_.entries(metadata_)) {
      const std::string name = query_.name(*key);
      if (std::ranges::count(known, name) > 0 || scenario_.attributes.size() == most_attributes) continue;
      const auto add = [&](AttributeType type, std::int64_t stored, std::vector<std::string> words = {}) {
        scenario_.attributes.push_back({name, {AttributeScope::scene, type}, {stored}, std::move(words)});
      };
      if (value->kind == PickledKind::boolean) add(AttributeType::boolean, value->integer);
      if (value->kind == PickledKind::integer) add(AttributeType::integer, value->integer);
      if (value->kind == PickledKind::real) add(AttributeType::real, real_value(value->real));
      if (value->kind == PickledKind::text) add(AttributeType::text, 0, {query_.name(*value)});
    }
    const std::optional<NumberTable> centre = query_.numbers(query_.get(metadata_, "map_center"));
    for (std::size_t axis = 0; centre && axis < std::min<std::size_t>(centre->values.size(), 3); ++axis) {
      scenario_.attributes.push_back({std::string("map_center_") + "xyz" [axis],
                                      { AttributeScope::scene, AttributeType::real },
                                      {real_value(centre->values[axis])},
                                      {}});
    }
  }

  /// The bits of -0.0 are those of `no_value`, so -0.0 is stored as 0.0.
  static std::int64_t real_value(double value) { return std::bit_cast<std::int64_t>(value == 0 ? 0.0 : value); }

  PickleQuery query_;
  const PickledValue& root_;
  const PickledValue& metadata_ = query_.get(root_, "metadata");
  Converter converter_ = converter_of(text("dataset"));
  std::string ego_id_ = text("sdc_id");
  bool lossless_;
  Scenario scenario_;
  std::size_t states_ = 0;
  std::map<std::string, std::vector<std::int64_t>> state_attributes_;
};

}  // namespace

Scenario parse_scenarionet_scenario(std::string_view bytes, bool lossless) {
  return ScenarioNetReader(Pickle(bytes).root(), lossless).read();
}

}  // namespace rasterfeed
