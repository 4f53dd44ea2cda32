#pragma once

#include "formats/scene/settings.h"

namespace rasterfeed::scene {

/// A key with a row for each agent, polyline, point or link.
template <typename Value>
struct RowKey {
  Value* in(const Record& record) const {
    return is_ragged ? record.values(RaggedKey<Value>{field}) : record.values(Key<Value>{field});
  }

  std::size_t field = 0;
  bool is_ragged = false;
};

/// A key of coordinates. They are float64 in the world frame, where float32 would lose decimetres, and else float32.
struct CoordinateKey {
  template <typename Real>
  RowKey<Real> as() const {
    return {key.field, key.is_ragged};
  }

  RowKey<std::byte> key;
};

/// An axis that is padded to a count, or else is ragged.
class RowAxis {
 public:
  using Shape = std::vector<std::int64_t>;

  RowAxis() = default;
  /// `shape` is that of the padded axis. If it is empty, the axis is ragged and has at most `most` rows.
  RowAxis(Fields::Group& group, const std::string& name, Shape shape, std::size_t most)
      : padded_(std::move(shape)), ragged_(padded_.empty() ? group.add_axis(name, most) : RaggedAxis{}) {}

  RaggedAxis ragged() const { return ragged_; }

  /// `shape` is that of one row.
  RowKey<std::byte> add(Fields::Group& group, std::string key, Role role, DType dtype, Shape shape = {},
                        KeyOptions options = {}) const {
    shape.insert(options.is_ragged_last ? shape.end() : shape.begin(), padded_.begin(), padded_.end());
    options.is_ragged_last = options.is_ragged_last && ragged_;
    return {group.add(std::move(key), role, dtype, ragged_, std::move(shape), std::move(options)), bool(ragged_)};
  }
  template <typename Value>
  RowKey<Value> add(Fields::Group& group, std::string key, Role role, Shape shape = {}, KeyOptions options = {}) const {
    return {add(group, std::move(key), role, dtype_of<Value>(), std::move(shape), std::move(options)).field,
            bool(ragged_)};
  }

  /// Makes room for so many rows, and returns how many the record then has, padding included.
  std::size_t resize(Record& record, std::size_t rows) const {
    if (!ragged_) return padded_[0];
    record.resize(ragged_, rows);
    return rows;
  }

 private:
  Shape padded_;
  RaggedAxis ragged_;
};

struct RowAttribute {
  AttributeKey attribute;
  RowKey<std::byte> key;
};

/// The keys of the agents' past, or of their future.
struct PathKeys {
  std::int64_t steps = 0;
  CoordinateKey positions, z;
  RowKey<float> yaws, velocities, sizes;
  RowKey<bool> valid, has_velocity;
  Key<float> times{};
  std::vector<RowAttribute> attributes;
};

/// The room for a source's own word for a type or for itself. A longer one is cut.
inline constexpr std::int64_t word_bytes = 64;

/// All keys of the format. docs/scenes.md says what they mean.
struct Keys {
  Keys(Settings given, const FormatContext& context);

  Settings settings;
  const CommonKeys& common;

  // A group takes room and time only if a stream wants one of its keys.
  Fields::Group agents, futures, heights, step_sizes, velocity_flags, attributes, map, lights, links, route;
  Fields::Group origins, track_names, track_labels, stop_signs;

  Key<std::uint8_t> scenario_id{}, host{}, dataset_name{};
  Key<double> map_origin{};

  RowAxis agent_axis;
  RowKey<std::int64_t> track_ids, roles, classes;
  RowKey<bool> agent_valid, is_ego, is_target;
  RowKey<float> sizes;
  RowKey<std::uint8_t> names, types;
  RowKey<std::int64_t> categories;
  RowKey<bool> of_interest;
  RowKey<double> track_summaries;
  PathKeys past, future;
  std::vector<RowAttribute> track_attributes;

  RowAxis polyline_axis, point_axis, link_axis;
  Key<double> origin_z{};
  CoordinateKey map_points, map_z;
  RowKey<bool> map_valid, map_has_z, map_in_junction, map_on_route, map_has_stop_sign;
  RowKey<std::int64_t> map_point_counts, map_kinds, map_types, map_parts, map_features, map_links, map_link_kinds;
  RowKey<float> map_speed_limits;
  RowKey<std::uint8_t> map_lights;

  CoordinateKey route_points;
  Key<bool> route_valid{};

 private:
  DType coordinate_type() const { return settings.frame == Frame::world ? DType::float64 : DType::float32; }
  CoordinateKey add_coordinates(const RowAxis& axis, Fields::Group& group, std::string key, Role role,
                                RowAxis::Shape shape) const;
  void add_agents(const Config& config);
  PathKeys add_path(const Config& config, Fields::Group& group, const std::string& prefix, Role role, int steps);
  void add_labels();
  void add_map();
  void add_route();
};

}  // namespace rasterfeed::scene
