#include "formats/scene/sketch.h"

#include <algorithm>

namespace rasterfeed::scene {
namespace {

LineKind line_kind_of(FeatureKind kind, PartRole part) {
  switch (kind) {
    case FeatureKind::lane: return part == PartRole::line ? LineKind::lane_centre : LineKind::road_line;
    case FeatureKind::crosswalk: return LineKind::crosswalk;
    case FeatureKind::road_line: return LineKind::road_line;
    case FeatureKind::road_edge:
    case FeatureKind::drivable_area: return LineKind::road_edge;
    case FeatureKind::stop_sign: return LineKind::stop_sign;
    case FeatureKind::speed_bump: return LineKind::speed_bump;
    default: return LineKind::driveway;
  }
}

/// A sketch has the subject at its origin, so a sample in the world frame is shifted.
std::vector<float> points_of(const Keys& keys, const SampleValues& sample, CoordinateKey key) {
  if (keys.settings.frame != Frame::world) return {sample[key.as<float>()].begin(), sample[key.as<float>()].end()};
  const std::span<const double> world = sample[key.as<double>()];
  std::vector<float> points(world.size());
  for (std::size_t i = 0; i < points.size(); ++i)
    points[i] = static_cast<float>(world[i] - sample[keys.common.centroid][i % 2]);
  return points;
}

void sketch_map(const Keys& keys, const SampleValues& sample, Sketch& sketch) {
  const std::vector<float> points = points_of(keys, sample, keys.map_points);
  const std::size_t rows = sample[keys.map_kinds].size();
  const std::size_t room = keys.settings.points;
  for (std::size_t row = 0, first = 0; row < rows; ++row) {
    const std::size_t count = room != 0 ? std::ranges::count(row_of(sample[keys.map_valid], rows, row), true)
                                        : sample[keys.map_point_counts][row];
    const auto part = static_cast<PartRole>(sample[keys.map_parts][row]);
    LineKind kind = line_kind_of(static_cast<FeatureKind>(sample[keys.map_kinds][row]), part);
    Sketch::Line line{.form = kind == LineKind::lane_centre ? Sketch::Form::arrow : Sketch::Form::open};
    if (part >= PartRole::outline && room == 0) line.form = Sketch::Form::closed;
    if (const int light = row_of(sample[keys.map_lights], rows, row).back(); light >= 2 && part == PartRole::line) {
      kind = std::array{LineKind::green_light, LineKind::yellow_light, LineKind::red_light}.at(light - 2);
    }
    line.line_kind = kind;
    line.strength = kind == LineKind::lane_centre ? 0.5 : 1;
    for (std::size_t i = first; i < first + count; ++i) line.points.push_back({points[2 * i], points[2 * i + 1]});
    sketch.lines.push_back(std::move(line));
    first += room != 0 ? room : count;
  }
}

void sketch_agents(const Keys& keys, const SampleValues& sample, Sketch& sketch) {
  const std::vector<float> past = points_of(keys, sample, keys.past.positions);
  const std::vector<float> future = points_of(keys, sample, keys.future.positions);
  const std::size_t rows = sample[keys.classes].size();
  for (std::size_t row = 0; row < rows; ++row) {
    const bool is_target = sample[keys.is_target][row];
    const LineKind kind = is_target ? LineKind::subject : LineKind::other_agents;
    const auto positions = row_of<float>(past, rows, row);
    const auto valid = row_of(sample[keys.past.valid], rows, row);
    const auto size = row_of(sample[keys.sizes], rows, row);
    sketch.add(positions, valid, kind, Sketch::Form::open, 0.7);
    if (valid.back()) {
      sketch.add_box({positions.last(2)[0], positions.back()}, size[0], size[1],
                     row_of(sample[keys.past.yaws], rows, row).back(), kind);
    }
    if (!is_target) continue;
    sketch.add(row_of<float>(future, rows, row), row_of(sample[keys.future.valid], rows, row), LineKind::target_path,
               Sketch::Form::dots);
  }
}

}  // namespace

SketchStyle sketch_style_of(const Settings& settings) {
  using enum LineKind;
  const double radius = settings.has_map() ? settings.map_radius : settings.agent_radius;
  const bool looks_ahead = settings.frame != Frame::world && settings.subjects != SubjectChoice::Kind::scene;
  SketchStyle style{
      std::clamp(1.6 * radius, 40.0, 320.0), looks_ahead ? 0.35 : 0.5, {subject, other_agents, target_path}};
  const auto add = [&style](LineKind kind) {
    if (std::ranges::count(style.line_kinds, kind) == 0) style.line_kinds.push_back(kind);
  };
  if (settings.route_points > 0) add(route);
  for (const FeatureKind kind : settings.kinds) {
    for (const PartRole part : settings.parts) add(line_kind_of(kind, part));
  }
  if (std::ranges::count(style.line_kinds, lane_centre) > 0) {
    for (const LineKind light : {green_light, yellow_light, red_light}) add(light);
  }
  return style;
}

void sketch_sample(const Keys& keys, const SampleValues& sample, Sketch& sketch) {
  if (keys.settings.has_map()) sketch_map(keys, sample, sketch);
  if (keys.settings.route_points > 0) {
    sketch.add(points_of(keys, sample, keys.route_points), sample[keys.route_valid], LineKind::route,
               Sketch::Form::open);
    sketch.lines.back().width = 6;
  }
  sketch_agents(keys, sample, sketch);
}

}  // namespace rasterfeed::scene
