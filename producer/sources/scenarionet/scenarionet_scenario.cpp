#include "producer/sources/scenarionet/scenarionet_scenario.h"

#include <bit>
#include <map>

namespace rasterfeed {
namespace {

using PickledKind = PickledValue::Kind;

constexpr std::size_t most_attributes = 64;

class ScenarioNetReader {
 public:
  explicit ScenarioNetReader(const PickledValue& root) : root_(root) {}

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
    if (text("dataset") == "nuscenes") turn_recording_vehicle();
    read_present();
    read_scene_attributes();
    for (auto& [name, values] : state_attributes_) {
      scenario_.attributes.push_back({name, {AttributeScope::state, AttributeType::real}, std::move(values), {}});
    }
    read_scenarionet_map(query_, root_, text("dataset"), scenario_);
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
    const NumberTable length = column(id, state, "length", 1, 1);
    const NumberTable width = column(id, state, "width", 1, 1);
    const NumberTable height = column(id, state, "height", 1, 1, true);
    const NumberTable velocity = column(id, state, "velocity", 2, 3, true);
    for (std::uint32_t frame = 0; frame < frames(); ++frame) {
      if (valid.at(frame) == 0) continue;
      track.frames.push_back(frame);
      // A few of Waymo's boxes have a negative side.
      track.states.push_back({position.at(frame), position.at(frame, 1), heading.at(frame), std::abs(length.at(frame)),
                              std::abs(width.at(frame)), height.rows > 0 ? std::abs(height.at(frame)) : 0});
      StateDetail& detail = track.state_details.emplace_back();
      if (position.columns == 3) detail.z = position.at(frame, 2);
      if (velocity.rows > 0) detail.velocity = {float(velocity.at(frame)), float(velocity.at(frame, 1))};
    }
    read_state_attributes(state, track);
    states_ += track.states.size();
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
    if (const std::string ego = text("sdc_id"); !ego.empty())
      scenario_.ego_track = &find(ego, "sdc_id") - scenario_.tracks.data();
    for (const std::string& id : query_.names(query_.get(metadata_, "objects_of_interest"))) {
      if (by_id.contains(id)) by_id[id]->detail.of_interest = 1;
    }
    const PickledValue& to_predict = query_.get(metadata_, "tracks_to_predict");
    if (to_predict.kind != PickledKind::dict && to_predict.kind != PickledKind::none) {
      fail_input("metadata.tracks_to_predict must be a dict by track id");
    }
    std::int32_t order = 0;
    for (const auto& [id, entry] : query_.entries(to_predict)) {
      ScenarioTrack& track = find(query_.name(*id), "tracks_to_predict");
      track.role = TrackRole::scored;
      track.detail.predict_order = order++;
      const PickledValue& difficulty = query_.get(*entry, "difficulty");
      if (difficulty.kind == PickledKind::integer)
        track.detail.difficulty = static_cast<std::int8_t>(difficulty.integer);
    }
    if (to_predict.kind == PickledKind::dict) return;
    // A whole scene marks no tracks, so every road user is a sample.
    for (ScenarioTrack& track : scenario_.tracks) {
      if (track.agent_class >= AgentClass::car) track.role = TrackRole::scored;
    }
  }

  /// The converter of nuScenes swaps the recording vehicle's length and width, and no other track's.
  void turn_recording_vehicle() {
    if (scenario_.ego_track == no_track) return;
    for (TrackState& state : scenario_.tracks[scenario_.ego_track].states) {
      if (state.width > state.length) std::swap(state.length, state.width);
    }
  }

  void read_present() {
    const PickledValue& stated = query_.get(metadata_, "current_time_index");
    if (const std::optional<double> frame = PickleQuery::number(stated)) {
      if (!(*frame >= 0 && *frame < static_cast<double>(frames()))) {
        fail_input("metadata.current_time_index is {}, but there are {} frames", *frame, frames());
      }
      scenario_.present = static_cast<std::uint32_t>(*frame);
      return;
    }
    if (stated.kind != PickledKind::none) fail_input("metadata.current_time_index must be a whole number");
    // A sample of nuScenes' prediction task does not state its present. It has 6 s of future, and up to 2 s of past.
    constexpr std::size_t future = 60, longest_past = 20;
    const bool is_task =
        text("dataset") == "nuscenes" && query_.get(metadata_, "tracks_to_predict").kind == PickledKind::dict;
    if (is_task && frames() > future && frames() <= future + 1 + longest_past)
      scenario_.present = frames() - 1 - future;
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
  }

  /// The bits of -0.0 would say that the value is not known.
  static std::int64_t real_value(double value) { return std::bit_cast<std::int64_t>(value == 0 ? 0.0 : value); }

  PickleQuery query_;
  const PickledValue& root_;
  const PickledValue& metadata_ = query_.get(root_, "metadata");
  Scenario scenario_;
  std::size_t states_ = 0;
  std::map<std::string, std::vector<std::int64_t>> state_attributes_;
};

}  // namespace

Scenario parse_scenarionet_scenario(std::string_view bytes) { return ScenarioNetReader(Pickle(bytes).root()).read(); }

}  // namespace rasterfeed
