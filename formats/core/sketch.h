#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "common/sample/fields.h"
#include "common/store/store.h"

/// How a format visualises a sample: as lines in the sample's own coordinates, which `rasterfeed preview` paints.
namespace rasterfeed {

/// What a line stands for. It decides the line's colour.
enum class LineKind {
  subject,
  other_agents,
  target_path,
  route,
  lane_centre,
  road_line,
  crosswalk,
  road_edge,
  stop_sign,
  speed_bump,
  driveway,
  green_light,
  yellow_light,
  red_light,
};

/// A style depends on the config alone, so that all samples of a sheet have one scale.
struct SketchStyle {
  double metres;                     ///< The side of the square that is shown.
  double subject_at;                 ///< The subject's place, as a share of the width.
  std::vector<LineKind> line_kinds;  ///< For the legend.
};

/// One sample's keys, by their places among the fields.
struct SampleValues {
  template <template <typename> typename AnyKey, typename Value>
  std::span<const Value> operator[](AnyKey<Value> key) const {
    return {reinterpret_cast<const Value*>(bytes[key.field].data()), bytes[key.field].size() / sizeof(Value)};
  }

  std::vector<std::span<const std::byte>> bytes;
};

struct Sketch {
  enum class Form { open, closed, arrow, dots };
  struct Line {
    std::vector<Point> points;
    LineKind line_kind;
    Form form = Form::open;
    double strength = 1;  ///< From 0, which is invisible, to 1.
    double width = 1;
  };

  /// Adds the points that the mask has. Each point is as many values as the sizes imply, and begins with x and y.
  template <typename Mask>
  void add(std::span<const float> points, std::span<const Mask> mask, LineKind line_kind, Form form,
           double strength = 1) {
    Line& line = lines.emplace_back(Line{{}, line_kind, form, strength});
    for (std::size_t i = 0; i < mask.size(); ++i) {
      const float* point = &points[i * (points.size() / mask.size())];
      if (mask[i]) line.points.push_back({point[0], point[1]});
    }
  }

  /// With a line from its centre to its front.
  void add_box(Point centre, double length, double width, double yaw, LineKind line_kind) {
    Line& line = lines.emplace_back(Line{.line_kind = line_kind, .width = 1.5});
    for (const auto [along, across] : {Point{0, 0}, {1, 0}, {1, 1}, {-1, 1}, {-1, -1}, {1, -1}, {1, 0}}) {
      const double x = along * length / 2;
      const double y = across * width / 2;
      line.points.push_back(
          {centre.x + x * std::cos(yaw) - y * std::sin(yaw), centre.y + x * std::sin(yaw) + y * std::cos(yaw)});
    }
  }

  std::vector<Line> lines;
};

/// One of an array's equal rows.
template <typename Value>
std::span<const Value> row_of(std::span<const Value> values, std::size_t rows, std::size_t row) {
  return values.subspan(row * (values.size() / rows), values.size() / rows);
}

}  // namespace rasterfeed
