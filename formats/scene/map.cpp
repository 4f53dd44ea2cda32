// Writes the polylines' points, what they mean, and their lights.
#include <algorithm>

#include "formats/scene/writers.h"

namespace rasterfeed::scene {
namespace {

/// The values of `map_lights`. The colours follow, in the order of FaceColour.
enum LightNumber : std::uint8_t { no_light, unknown_light };

bool has_z(const Polyline& line) {
  return std::ranges::none_of(line.z, [](double z) { return std::isnan(z); });
}

/// Where the frame's origin has no height, as Argoverse's agents have none, the nearest point that has one stands in.
double origin_z_of(const Sample& sample, const ChosenPolylines& polylines) {
  if (!std::isnan(sample.frame.z)) return sample.frame.z;
  std::optional<std::size_t> nearest;
  for (std::size_t row = 0; row < polylines.size(); ++row) {
    const bool is_nearer = !nearest || polylines.distance_at(row) < polylines.distance_at(*nearest);
    if (is_nearer && has_z(polylines[row].points)) nearest = row;
  }
  if (!nearest) return 0;
  const Polyline& line = polylines[*nearest].points;
  const Point centre = sample.view.subject.state.position;
  const auto squared_distance = [&](std::size_t i) {
    return (line.x[i] - centre.x) * (line.x[i] - centre.x) + (line.y[i] - centre.y) * (line.y[i] - centre.y);
  };
  std::size_t best = 0;
  for (std::size_t i = 1; i < line.size(); ++i) best = squared_distance(i) < squared_distance(best) ? i : best;
  return line.z[best];
}

/// Returns whether every point has a height.
template <typename Real>
bool write_polyline(const SampleFrame& frame, const Polyline& line, double origin_z, Real* __restrict points,
                    Real* __restrict z) {
  const auto scale = static_cast<Real>(frame.scale);
  std::int32_t lacks_z = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    frame.write_position(line.x[i], line.y[i], points + 2 * i);
    z[i] = static_cast<Real>(line.z[i] - origin_z) * scale;
    lacks_z |= std::isnan(z[i]) ? -1 : 0;
  }
  return lacks_z == 0;
}

template <typename Real>
void write_points(const Sample& sample, const ChosenPolylines& polylines) {
  const Keys& keys = sample.keys;
  Record& record = sample.record;
  const std::size_t room = keys.settings.points;
  if (room == 0) {
    std::size_t points = 0;
    for (std::size_t row = 0; row < polylines.size(); ++row) points += polylines[row].count;
    if (points > limits::points_a_map) {
      fail_input("its map has {} points, and the limit is {}; raise scene.map.resample, or lower its radius", points,
                 limits::points_a_map);
    }
    keys.point_axis.resize(record, points);
  }
  const SampleFrame frame = sample.frame;
  const double origin_z = *record.values(keys.origin_z) = origin_z_of(sample, polylines);
  Real* points = keys.map_points.as<Real>().in(record);
  Real* z = keys.map_z.as<Real>().in(record);
  bool* const has_z = keys.map_has_z.in(record);
  bool* const valid = room != 0 ? keys.map_valid.in(record) : nullptr;
  std::int64_t* const point_counts = room == 0 ? keys.map_point_counts.in(record) : nullptr;
  for (std::size_t row = 0; row < polylines.size(); ++row) {
    const Polyline line = polylines[row].points;
    const std::size_t count = line.size();
    const bool is_known = has_z[row] = write_polyline(frame, line, origin_z, points, z);
    if (!is_known) std::fill_n(z, count, Real{0});
    if (room == 0) point_counts[row] = static_cast<std::int64_t>(count);
    if (room != 0) std::fill_n(valid + row * room, count, true);
    points += 2 * (room != 0 ? room : count);
    z += room != 0 ? room : count;
  }
}

void write_meanings(const Sample& sample, const ChosenPolylines& polylines, std::size_t room) {
  const Keys& keys = sample.keys;
  const Record& record = sample.record;
  std::int64_t* const features = keys.map_features.in(record);
  std::int64_t* const kinds = keys.map_kinds.in(record);
  std::int64_t* const types = keys.map_types.in(record);
  std::int64_t* const parts = keys.map_parts.in(record);
  float* const speed_limits = keys.map_speed_limits.in(record);
  bool* const in_junction = keys.map_in_junction.in(record);
  std::fill(features + polylines.size(), features + room, -1);
  for (std::size_t row = 0; row < polylines.size(); ++row) {
    const CutLine& line = polylines.line_at(row);
    const Feature& feature = polylines.cut().description_of(line.feature);
    FeatureType type = feature.type;
    PartRole part = line.part;
    if (part == PartRole::left || part == PartRole::right) {
      type = part == PartRole::left ? feature.left_marking : feature.right_marking;
      if (sample.frame.is_mirrored) part = part == PartRole::left ? PartRole::right : PartRole::left;
    }
    features[row] = line.feature;
    kinds[row] = static_cast<std::int64_t>(feature.kind);
    types[row] = static_cast<std::int64_t>(type);
    parts[row] = static_cast<std::int64_t>(part);
    speed_limits[row] =
        std::isnan(feature.speed_limit) ? 0 : static_cast<float>(sample.frame.scale * feature.speed_limit);
    in_junction[row] = (feature.flags & Feature::in_junction) != 0;
  }
}

/// Writes a lane's light at each past step. `active` has the lit faces of each.
void write_lane_lights(const Sample& sample, std::uint32_t lane, std::span<const ActiveFaces> active, bool any_is_lit,
                       std::uint8_t* lights) {
  const World& world = sample.view.world;
  const SceneDetails& details = world.details();
  const Feature& feature = world.features()[lane];
  // Lyft's map says which lanes have a light. A scenario says it by giving them signals, unless it is too old for
  // those.
  const bool lists_signals = world.conventions().ego_is_track && !details.lights.empty();
  const bool has_light = (feature.flags & Feature::has_traffic_light) != 0;
  const bool has_signals = lists_signals && details.light_of(feature.key) != nullptr;
  if (!has_light && !has_signals && (lists_signals || !any_is_lit || world.features().faces_of(lane).size() == 0))
    return;
  const std::span<const Step> steps = sample.timeline.past();
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (!steps[i].exists) continue;
    const FaceColour colour = world.feature_light(lane, active[i]);
    if (colour != FaceColour::none || has_light || (has_signals && details.signal_of(feature.key, steps[i].frame))) {
      lights[i] = unknown_light + static_cast<std::uint8_t>(colour);
    }
  }
}

void write_lights(const Sample& sample, const ChosenPolylines& polylines) {
  const World& world = sample.view.world;
  const std::span<const Step> steps = sample.timeline.past();
  static thread_local std::vector<ActiveFaces> scratch;
  std::vector<ActiveFaces>& active = scratch;
  active.clear();
  for (const Step& step : steps) {
    const bool is_read = step.exists && !sample.view.config.disable_traffic_light_faces;
    active.push_back(is_read ? world.active_faces(step.frame) : ActiveFaces());
  }
  const bool any_is_lit = !std::ranges::all_of(active, &ActiveFaces::empty);
  std::uint8_t* const lights = sample.keys.map_lights.in(sample.record);
  for (std::size_t row = 0; row < polylines.size(); ++row) {
    const CutLine& line = polylines.line_at(row);
    if (world.features()[line.feature].kind != FeatureKind::lane) continue;
    // A piece has the lights of its neighbour on the same line, which is mostly nearer and so written already.
    const std::uint32_t number = polylines.number_at(row);
    std::uint32_t twin = number > line.pieces.begin ? polylines.row_of(number - 1) : ChosenPolylines::no_row;
    if (number + 1 < line.pieces.end) twin = std::min(twin, polylines.row_of(number + 1));
    if (twin < row) {
      std::copy_n(lights + twin * steps.size(), steps.size(), lights + row * steps.size());
    } else {
      write_lane_lights(sample, line.feature, active, any_is_lit, lights + row * steps.size());
    }
  }
}

/// Waymo's signs name their lanes, and Lyft's lanes name their signs.
void write_stop_signs(const Sample& sample, const ChosenPolylines& polylines) {
  const FeatureMap& map = sample.view.world.features();
  const auto is_sign = [&map](std::uint32_t feature) {
    return feature < map.size() && map[feature].kind == FeatureKind::stop_sign;
  };
  std::vector<std::uint32_t> named;
  for (std::uint32_t feature = 0; feature < map.size(); ++feature) {
    if (!is_sign(feature)) continue;
    for (const Link& link : map.links_of(feature)) {
      if (link.kind == LinkKind::controlled) named.push_back(link.target);
    }
  }
  std::ranges::sort(named);
  const auto leads_to_sign = [&](const Link& link) { return link.kind == LinkKind::control && is_sign(link.target); };
  for (std::size_t row = 0; row < polylines.size(); ++row) {
    const std::uint32_t lane = polylines.line_at(row).feature;
    sample.keys.map_has_stop_sign.in(sample.record)[row] =
        map[lane].kind == FeatureKind::lane &&
        (std::ranges::binary_search(named, lane) || std::ranges::any_of(map.links_of(lane), leads_to_sign));
  }
}

}  // namespace

void write_map(const Sample& sample, const ChosenPolylines& polylines) {
  const Keys& keys = sample.keys;
  if (polylines.size() > limits::map_elements) {
    fail_input("it has {} polylines, and the limit is {}; give scene.map a count or a smaller radius", polylines.size(),
               limits::map_elements);
  }
  const std::size_t room = keys.polyline_axis.resize(sample.record, polylines.size());
  if (sample.record.has(keys.map)) {
    (keys.settings.frame == Frame::world ? write_points<double> : write_points<float>)(sample, polylines);
    write_meanings(sample, polylines, room);
  }
  if (sample.record.has(keys.lights)) write_lights(sample, polylines);
  if (sample.record.has(keys.stop_signs)) write_stop_signs(sample, polylines);
}

}  // namespace rasterfeed::scene
