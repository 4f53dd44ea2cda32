#pragma once

#include "common/store/features.h"

/// What a source says of its scenes beyond what is drawn. Its rows lie beside those of `Scenes`, and it is built only
/// on demand. Each member of `Details` is the column of that name.
namespace rasterfeed {

struct TrackDetail {
  std::int32_t predict_order = -1;  ///< The track's index in the scenario's tracks to predict.
  std::int8_t difficulty = -1;      ///< Waymo's, of a track to predict.
  std::int8_t category = -1;        ///< Argoverse's object_category.
  std::uint8_t of_interest = 0;     ///< Whether it is among Waymo's objects_of_interest.
  std::int8_t agent_class = -1;     ///< For a source that gives a track one class, even if it has no state.
};

/// A state as its file has it, where the agent rows lose that: the state is invalid but holds values, or a side of its
/// box is negative. Waymo's own metrics and some models read those values.
struct RawState {
  std::uint32_t track, frame;
  double x, y, z;
  float length, width, height, yaw, velocity_x, velocity_y;
  std::uint32_t valid;
  std::uint32_t unused = 0;
};

/// What a scene's signals are about: a lane, or one of Lyft's faces.
struct Light {
  std::uint64_t key;  ///< The `Feature::key` of the lane or face.
  double stop_x = NAN, stop_y = NAN, stop_z = NAN;
};

/// The most that `Signal::light` can index.
inline constexpr std::size_t most_lights_a_scene = 65536;

struct Signal {
  std::uint16_t light;  ///< A row among its scene's lights.
  SignalState state;
  std::uint8_t unused = 0;
};

/// One lane of a route that the source states. A track's lanes follow each other in driving order.
struct StatedLane {
  std::uint64_t key;  ///< The lane's `Feature::key`. An empty route has one row, whose key is no lane's.
  std::uint32_t track;
  std::uint32_t unused = 0;
};

enum class AttributeScope : std::uint8_t { scene, track, state };
enum class AttributeType : std::uint8_t { boolean, integer, real, text };

struct AttributeKind {
  AttributeScope scope;
  AttributeType type;
  bool operator==(const AttributeKind&) const = default;
};

/// A value is the bits of a float64 for the type `real`, a row of `attribute_word` for `text`, and else the number.
/// This one means that it is not known.
inline constexpr std::int64_t no_value = INT64_MIN;

struct Details {
  static constexpr std::string_view kind = "details";
  explicit Details(const fs::path& path, Rebuild rebuild = {}) : folder(path, kind, std::move(rebuild)) {}

  void read_ahead(Rows agents) const {
    agent_velocity.advise(Paging::read_ahead, agents.begin, agents.end);
    if (agent_z) agent_z->advise(Paging::read_ahead, agents.begin, agents.end);
  }

  /// The text that a value of one of this scene's attributes stands for.
  std::string_view word_of(std::uint64_t scene, std::int64_t value_of_text) const {
    return attribute_word.view((scene_first_word ? (*scene_first_word)[scene] : 0) + value_of_text);
  }

  ColumnFolder folder;
  Column<Velocity> agent_velocity{folder.open<Velocity>("agent_velocity")};
  std::optional<Column<double>> agent_z = folder.open_if_present<double>("agent_z");  ///< Lyft has none.
  Column<TrackDetail> track_detail{folder.open<TrackDetail>("track_detail")};
  Texts track_type{folder, "track_type"};  ///< The source's own word. Empty if it has none.
  Offsets scene_raw_states{folder.open<std::uint64_t>("scene_raw_states")};
  Column<RawState> raw_state{folder.open<RawState>("raw_state")};  ///< By track, then by frame.

  Offsets scene_lights{folder.open<std::uint64_t>("scene_lights")};
  Column<Light> light{folder.open<Light>("light")};
  Texts light_id{folder, "light_id"};
  Offsets frame_signals{folder.open<std::uint64_t>("frame_signals")};
  Column<Signal> signal{folder.open<Signal>("signal")};

  // Lyft and older logs lack these two.
  std::optional<Offsets> scene_route_lanes = folder.open_if_present<std::uint64_t, Offsets>("scene_route_lanes");
  std::optional<Column<StatedLane>> route_lane = folder.open_if_present<StatedLane>("route_lane");

  // A scene has one block of values for each attribute that it has: one value, one a track, or one an agent row.
  Texts attribute_name{folder, "attribute_name"};
  Column<AttributeKind> attribute_kind{folder.open<AttributeKind>("attribute_kind")};
  Texts attribute_word{folder, "attribute_word"};
  /// In a store of several parts, each part numbers its own words. This is the row of the first one of a scene's part.
  std::optional<Column<std::uint64_t>> scene_first_word = folder.open_if_present<std::uint64_t>("scene_first_word");
  Offsets scene_blocks{folder.open<std::uint64_t>("scene_blocks")};
  Column<std::uint32_t> block_attribute{folder.open<std::uint32_t>("block_attribute")};
  Offsets block_values{folder.open<std::uint64_t>("block_values")};
  Column<std::int64_t> value{folder.open<std::int64_t>("value")};
};

}  // namespace rasterfeed
