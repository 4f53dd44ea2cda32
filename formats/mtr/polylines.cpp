#include "formats/mtr/polylines.h"

#include <algorithm>
#include <numeric>

#include "common/base/fail.h"
#include "common/base/limits.h"
#include "common/base/random.h"
#include "formats/mtr/frame.h"

namespace rasterfeed::mtr {
namespace {

// MTR's numbers for the types of points.
constexpr float unknown_point = -1, street_point = 2, edge_point = 15, stop_sign_point = 17, crosswalk_point = 18,
                speed_bump_point = 19;

/// Types that Waymo lacks get the number of the most similar one.
float point_type_of(FeatureType type) {
  using enum FeatureType;
  switch (type) {
    case freeway: return 1;
    case street:
    case bus: return street_point;
    case bike: return 3;
    case broken_white:
    case double_broken_white: return 6;
    case solid_white:
    case broken_solid_white:
    case solid_broken_white:
    case solid_blue: return 7;
    case double_solid_white: return 8;
    case broken_yellow: return 9;
    case double_broken_yellow: return 10;
    case solid_yellow: return 11;
    case double_solid_yellow: return 12;
    case passing_yellow:
    case broken_solid_yellow:
    case solid_broken_yellow: return 13;
    case curb:
    case red_curb:
    case yellow_curb:
    case boundary: return edge_point;
    case median: return 16;
    default: return unknown_point;
  }
}

/// Which polylines are nearest can depend on a sum's last bit, so this adds as torch does: in four interleaved parts.
/// The polyline's padding up to `room` counts as zeros.
std::array<float, 2> mean_as_torch(const float* x, const float* y, std::size_t count, std::size_t room) {
  FourFloats x_parts{}, y_parts{};
  const std::size_t interleaved = std::min(count, room / 4 * 4);
  for (std::size_t i = 0; i < interleaved; i += 4) {
    const auto is_point = FourFloats{0, 1, 2, 3} < static_cast<float>(interleaved - i);
    x_parts += is_point ? load_four(x + i) : FourFloats{};
    y_parts += is_point ? load_four(y + i) : FourFloats{};
  }
  const auto mean = [&](FourFloats parts, const float* values) {
    const float first = std::accumulate(values + interleaved, values + count, parts[0]);
    return (((first + parts[1]) + parts[2]) + parts[3]) / static_cast<float>(count);
  };
  return {mean(x_parts, x), mean(y_parts, y)};
}

bool is_sampled(const Feature& feature) { return (feature.flags & Feature::sampled) != 0; }

}  // namespace

void Polylines::resize(std::size_t points) {
  points_ = points;
  if (points + 3 <= x.size()) return;
  for (std::vector<float>* values : {&x, &y, &z, &direction_x, &direction_y, &direction_z, &type}) {
    values->resize(points + points / 4 + 3);
  }
}

void Polylines::add_points(const Polyline& line, float point_type) {
  const std::size_t first = points_;
  const std::size_t count = line.size();
  if (count == 0) return;
  resize(first + count);
  // A shuffled sample's map is rarely in the processor's cache, and the next feature's points mostly follow these.
  for (std::size_t i = 0; i < count; i += 8) {
    for (const double* axis : {line.x.data(), line.y.data(), line.z.data()}) {
      __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(axis + i) + 1024));
    }
  }
  // Each loop writes one array, so that the compiler can vectorise it.
  const auto take_axis = [&](std::span<const double> from, double zero, std::vector<float>& values,
                             std::vector<float>& steps) {
    float* const value = &values[first];
    float* const step = &steps[first];
    for (std::size_t i = 0; i < count; ++i) value[i] = static_cast<float>(from[i] - zero);
    step[0] = 0;
    for (std::size_t i = 1; i < count; ++i) step[i] = static_cast<float>(from[i] - from[i - 1]);
  };
  take_axis(line.x, origin.x, x, direction_x);
  take_axis(line.y, origin.y, y, direction_y);
  take_axis(line.z, 0, z, direction_z);
  std::fill_n(&type[first], count, point_type);
}

/// Waymo's lines have a point every half metre, and MTR cuts a line at every longer step than its threshold.
std::size_t Polylines::even_points(const World& world, double metres) const {
  const double points = std::max(std::ceil(metres / 0.5), 1.0) + 1;
  if (!(points + static_cast<double>(points_) <= limits::map_points)) {
    fail_input(
        "{}: the map of scene {} has over {} km of lines, which is the limit for MTR's samples; give scenes smaller "
        "maps",
        world.scene().name, world.scene().number, limits::map_points / 2000);
  }
  return static_cast<std::size_t>(points);
}

void Polylines::add_line(const World& world, const Polyline& line, const Feature& feature, float point_type) {
  if (is_sampled(feature) || line.size() < 2) return add_points(line, point_type);
  resample(line, even_points(world, length_of(line)), line_);
  add_points(line_.view(), point_type);
}

void Polylines::add_boundary(const Line& boundary, FeatureType marking) {
  if (boundary.x.empty() || marking == FeatureType::unmarked) return;
  // In a map that names markings, such as Lyft's, the other boundaries are mostly unpainted ones within junctions.
  if (marking == FeatureType::unknown && names_markings_) return;
  // Two neighbouring lanes each have the line between them, and may run opposite ways.
  const auto hash_of = [&](std::size_t i) {
    const auto decimetres = [](double metres) { return static_cast<std::uint64_t>(std::llround(metres * 10)); };
    return mix(mix(decimetres(boundary.x[i])) + decimetres(boundary.y[i]));
  };
  if (boundaries_.insert(hash_of(0) + hash_of(boundary.x.size() - 1)).second)
    add_points(boundary.view(), point_type_of(marking));
}

void Polylines::add_lane(const World& world, std::uint32_t number) {
  const Feature& feature = world.features()[number];
  const RawLane raw(world.features(), number);
  // Waymo gives nearly every lane a type, so a model knows a plain lane as a street.
  const bool is_plain = feature.type == FeatureType::unknown && !is_sampled(feature);
  const float point_type = is_plain ? street_point : point_type_of(feature.type);
  if (!raw.has_boundaries()) return add_line(world, raw.centre, feature, point_type);
  const double metres = std::max({length_of(raw.left), length_of(raw.right), length_of(raw.centre)});
  lane_.resample_from(raw, even_points(world, metres));
  add_points(lane_.middle.view(), point_type);
  add_boundary(lane_.left, feature.left_marking);
  add_boundary(lane_.right, feature.right_marking);
}

void Polylines::add_feature(const World& world, std::uint32_t number, int driveway_type) {
  const FeatureMap& map = world.features();
  const Feature& feature = map[number];
  const auto add_corners = [&](float point_type) { add_points(map.part(number, PartRole::outline), point_type); };
  switch (feature.kind) {
    case FeatureKind::lane: return add_lane(world, number);
    case FeatureKind::road_line:
      if (feature.type == FeatureType::unmarked) return;
      return add_line(world, map.part(number, PartRole::line), feature, point_type_of(feature.type));
    case FeatureKind::road_edge: {
      const bool is_plain = feature.type == FeatureType::unknown && !is_sampled(feature);
      return add_line(world, map.part(number, PartRole::line), feature,
                      is_plain ? edge_point : point_type_of(feature.type));
    }
    case FeatureKind::crosswalk: return add_corners(crosswalk_point);
    case FeatureKind::speed_bump: return add_corners(speed_bump_point);
    case FeatureKind::driveway:
      if (driveway_type != 0) add_corners(static_cast<float>(driveway_type));
      return;
    case FeatureKind::stop_sign: {
      if (map.parts_of(number).size() == 0) return;
      const Polyline points = map.part(map.parts_of(number).begin);
      if (points.empty()) return;
      const auto mean = [](std::span<const double> axis) {
        return std::array{std::accumulate(axis.begin(), axis.end(), 0.0) / static_cast<double>(axis.size())};
      };
      return add_points({mean(points.x), mean(points.y), mean(points.z)}, stop_sign_point);
    }
    case FeatureKind::drivable_area:
      // Its outline and its holes are where the road ends.
      for (auto [row, end] = map.parts_of(number); row < end; ++row) {
        const Polyline ring = map.part(row);
        if (ring.empty()) continue;
        for (const auto& [from, to] : {std::pair(ring.x, &closed_.x), {ring.y, &closed_.y}, {ring.z, &closed_.z}}) {
          to->assign(from.begin(), from.end());
          to->push_back(from[0]);
        }
        add_line(world, closed_.view(), Feature{}, edge_point);
      }
      return;
    default: return;
  }
}

void Polylines::cut(const Settings& settings) {
  const auto longest_step = static_cast<float>(settings.vector_break_dist_thresh);
  const std::size_t room = settings.num_points_each_polyline;
  static thread_local std::vector<char> scratch;
  scratch.resize(std::max(scratch.size(), points_));
  char* const is_break = scratch.data();
  const float* const xs = x.data();
  const float* const ys = y.data();
  const std::size_t points = points_;
  for (std::size_t i = 1; i < points; ++i) {
    const float step = std::sqrt((xs[i] - xs[i - 1]) * (xs[i] - xs[i - 1]) + (ys[i] - ys[i - 1]) * (ys[i] - ys[i - 1]));
    is_break[i] = static_cast<char>(step > longest_step);
  }
  starts.assign(1, 0);
  centres.clear();
  for (std::size_t first = 0; first < points_; first = starts.back()) {
    const std::string_view after_first(is_break + first + 1, std::min(room, points - first) - 1);
    const std::size_t count = std::min(after_first.find('\1'), after_first.size()) + 1;
    starts.push_back(first + count);
    const auto [centre_x, centre_y] = mean_as_torch(xs + first, ys + first, count, room);
    centres.add(centre_x, centre_y);
  }
}

void Polylines::build(const World& world, const Settings& settings) {
  const FeatureMap& map = world.features();
  origin = map.x.empty() ? Point{} : rounding_origin({map.x[0], map.y[0]});
  points_ = 0;
  boundaries_.clear();
  names_markings_ = std::ranges::any_of(map.features, [](const Feature& feature) {
    return feature.left_marking != FeatureType::unknown || feature.right_marking != FeatureType::unknown;
  });
  for (std::uint32_t number = 0; number < map.size(); ++number) add_feature(world, number, settings.driveway_type);
  if (points_ == 0) {
    // MTR's model needs a polyline, and its loader supplies this one if there is no map.
    constexpr std::array<double, 2> zeros{};
    add_points({zeros, zeros, zeros}, 0);
  }

  if (const std::size_t interval = settings.point_sampled_interval; interval > 1) {
    points_ = (points_ + interval - 1) / interval;
    for (std::vector<float>* values : {&x, &y, &z, &direction_x, &direction_y, &direction_z, &type}) {
      for (std::size_t i = 1; i < points_; ++i) (*values)[i] = (*values)[i * interval];
    }
  }
  float* const dx = direction_x.data();
  float* const dy = direction_y.data();
  float* const dz = direction_z.data();
  for (std::size_t i = 0; i < points_; ++i) {
    const float rise = std::isnan(dz[i]) ? 0 : dz[i];
    const float length = std::sqrt(dx[i] * dx[i] + dy[i] * dy[i] + rise * rise);
    const float factor = 1 / (length > 1e-6F ? length : 1e-6F);
    dx[i] *= factor;
    dy[i] *= factor;
    dz[i] = rise * factor;
  }
  cut(settings);
}

}  // namespace rasterfeed::mtr
