#include "cli/vector_panels.h"

#include <cmath>
#include <span>

#include "common/config/elements.h"

namespace rasterfeed::cli {
namespace {

constexpr Ink vector_ground = {24, 24, 30};
constexpr Ink centre_line_ink = {190, 190, 200};

/// A key of one sample, as rows of points with some features each.
class PointTable {
 public:
  explicit PointTable(const Array& array)
      : values_(static_cast<const float*>(array.data)),
        points_(array.shape[array.shape.size() - 2]),
        features_(array.shape.back()),
        rows_(array.shape.size() == 4 ? array.shape[1] : 1) {}

  std::int64_t rows() const { return rows_; }
  std::int64_t points() const { return points_; }
  std::span<const float> at(std::int64_t row, std::int64_t point) const {
    return {values_ + (row * points_ + point) * features_, static_cast<std::size_t>(features_)};
  }

 private:
  const float* values_;
  std::int64_t points_, features_, rows_;
};

class VectorPainter {
 public:
  enum class Ends { open, closed, arrow };

  VectorPainter(int width, int height, PanelFrame frame) : picture(width, height, vector_ground), frame_(frame) {}

  /// Joins the points of one row that the mask has.
  void polyline(const PointTable& table, const Array& mask, std::int64_t row, Ink ink, Ends ends, double strength = 1) {
    std::vector<Spot> spots;
    for (std::int64_t i = 0; i < table.points(); ++i) {
      if (is_set(mask, row * table.points() + i)) spots.push_back(frame_(table.at(row, i)[0], table.at(row, i)[1]));
    }
    if (spots.empty()) return;
    if (spots.size() == 1) return picture.line(spots[0], spots[0], ink, 3, strength);
    if (ends == Ends::closed) spots.push_back(spots[0]);
    for (std::size_t i = 1; i < spots.size(); ++i) picture.line(spots[i - 1], spots[i], ink, 1, strength);
    if (ends != Ends::arrow) return;
    // In the middle, where the arrows of lanes that join do not lie on each other.
    const Spot tip = spots[spots.size() / 2];
    const Spot tail = spots[spots.size() / 2 - 1];
    if (tip.x == tail.x && tip.y == tail.y) return;
    for (const double spread : {-0.5, 0.5}) {
      const double back = std::atan2(tail.y - tip.y, tail.x - tip.x) + spread;
      picture.line(tip, {tip.x + 6 * std::cos(back), tip.y + 6 * std::sin(back)}, ink);
    }
  }

  /// With a line from its centre to its front.
  void box(std::span<const float> centre, std::span<const float> extent, double yaw, Ink ink) {
    const auto spot = [&](double along, double across) {
      const double x = along * extent[0] / 2;
      const double y = across * extent[1] / 2;
      return frame_(centre[0] + x * std::cos(yaw) - y * std::sin(yaw),
                    centre[1] + x * std::sin(yaw) + y * std::cos(yaw));
    };
    const std::array path = {spot(0, 0), spot(1, 0), spot(1, 1), spot(-1, 1), spot(-1, -1), spot(1, -1), spot(1, 0)};
    for (std::size_t i = 1; i < path.size(); ++i) picture.line(path[i - 1], path[i], ink, 1.5);
  }

  void target(const Array& positions, const Array& mask) { paint_target(positions, mask, frame_, picture); }

  Picture picture;

 private:
  PanelFrame frame_;
};

using Ends = VectorPainter::Ends;

/// l5kit's pasts begin with the present.
void paint_l5kit_agents(VectorPainter& painter, const Array& polylines, const Array& mask, const Array& extents,
                        Ink ink) {
  const PointTable pasts(polylines);
  for (std::int64_t row = 0; row < pasts.rows(); ++row) {
    painter.polyline(pasts, mask, row, ink, Ends::open, 0.7);
    const std::span<const float> now = pasts.at(row, 0);
    if (is_set(mask, row * pasts.points())) painter.box(now, PointTable(extents).at(row, 0), now[2], ink);
  }
}

void paint_l5kit_vectors(VectorPainter& painter, const Batch& batch) {
  using namespace map_colours;
  const PointTable boundaries(batch["lanes"]);
  for (std::int64_t row = 0; row < boundaries.rows(); ++row) {
    painter.polyline(boundaries, batch["lanes_availabilities"], row, marking, Ends::open, 0.5);
  }
  const PointTable middles(batch["lanes_mid"]);
  for (std::int64_t row = 0; row < middles.rows(); ++row) {
    const float light = middles.at(row, 0)[2];
    const Ink ink = light == 1 ? green_light : light == 2 ? yellow_light : light == 3 ? red_light : centre_line_ink;
    painter.polyline(middles, batch["lanes_mid_availabilities"], row, ink, Ends::arrow);
  }
  const PointTable crosswalks(batch["crosswalks"]);
  for (std::int64_t row = 0; row < crosswalks.rows(); ++row) {
    painter.polyline(crosswalks, batch["crosswalks_availabilities"], row, crosswalk, Ends::closed);
  }
  paint_l5kit_agents(painter, batch["other_agents_polyline"], batch["other_agents_polyline_availability"],
                     batch["all_other_agents_history_extents"], others_ink);
  paint_l5kit_agents(painter, batch["agent_trajectory_polyline"], batch["agent_polyline_availability"],
                     batch["history_extents"], subject_ink);
  painter.target(batch["target_positions"], batch["target_availabilities"]);
}

/// By MTR's numbers for the types of polylines.
std::pair<Ink, Ends> look_of_polyline(float type) {
  using namespace map_colours;
  if (type <= 3) return {centre_line_ink, Ends::arrow};
  if (type <= 13) return {marking, Ends::open};
  if (type <= 16) return {road_edge, Ends::open};
  if (type == 17) return {stop_sign, Ends::open};
  return {type == 18 ? crosswalk : type == 19 ? speed_bump : driveway, Ends::closed};
}

void paint_mtr_map(VectorPainter& painter, const Batch& batch) {
  const PointTable polylines(batch["map_polylines"]);
  for (std::int64_t row = 0; row < polylines.rows(); ++row) {
    const auto [ink, ends] = look_of_polyline(polylines.at(row, 0)[6]);
    painter.polyline(polylines, batch["map_polylines_mask"], row, ink, ends, ends == Ends::arrow ? 0.5 : 1);
  }
}

/// MTR's pasts end with the present.
void paint_mtr_objects(VectorPainter& painter, const Batch& batch) {
  const PointTable pasts(batch["obj_trajs"]);
  const Array& mask = batch["obj_trajs_mask"];
  const std::int64_t subject = *static_cast<const std::int64_t*>(batch["track_index_to_predict"].data);
  for (std::int64_t row = 0; row < pasts.rows(); ++row) {
    const Ink ink = row == subject ? subject_ink : others_ink;
    painter.polyline(pasts, mask, row, ink, Ends::open, 0.7);
    if (!is_set(mask, (row + 1) * pasts.points() - 1)) continue;
    const std::span<const float> now = pasts.at(row, pasts.points() - 1);
    painter.box(now, now.subspan(3), std::atan2(now[now.size() - 6], now[now.size() - 5]), ink);
  }
  painter.target(batch["center_gt_trajs"], batch["center_gt_trajs_mask"]);
}

/// It depends on the config alone, so that the samples of a sheet or an animation have one scale.
PanelFrame frame_without_raster(const Config& config, int side) {
  const bool is_mtr = config.inputs == Inputs::mtr;
  const double reach = std::max(config.vectors.max_agents_distance, config.vectors.max_retrieval_distance_m);
  const double scale = side / (is_mtr ? 160 : 3 * std::clamp(reach, 10.0, 200.0));
  return {{side * (is_mtr ? 0.35 : 0.5), side * 0.5}, scale, -scale};
}

}  // namespace

Panel vector_panel(const Config& config, int zoom, int side) {
  const bool is_beside_raster = has_raster(config);
  const PanelFrame frame = is_beside_raster ? raster_frame(config, zoom) : frame_without_raster(config, side);
  const int width = is_beside_raster ? config.raster_size[0] * zoom : side;
  const int height = is_beside_raster ? config.raster_size[1] * zoom : side;
  const auto paint = [=](const Batch& batch) {
    VectorPainter painter(width, height, frame);
    if (has_vectors(config)) {
      paint_l5kit_vectors(painter, batch);
    } else {
      if (vectorises_map(config)) paint_mtr_map(painter, batch);
      paint_mtr_objects(painter, batch);
    }
    return std::move(painter.picture);
  };
  return {is_beside_raster ? "vectors" : "", width, height, frame.x_scale, paint};
}

std::vector<std::string> vector_keys(const Config& config) {
  if (has_vectors(config)) {
    return {"lanes",
            "lanes_availabilities",
            "lanes_mid",
            "lanes_mid_availabilities",
            "crosswalks",
            "crosswalks_availabilities",
            "other_agents_polyline",
            "other_agents_polyline_availability",
            "all_other_agents_history_extents",
            "agent_trajectory_polyline",
            "agent_polyline_availability",
            "history_extents",
            "target_positions",
            "target_availabilities"};
  }
  std::vector<std::string> keys = {"obj_trajs", "obj_trajs_mask", "track_index_to_predict", "center_gt_trajs",
                                   "center_gt_trajs_mask"};
  if (vectorises_map(config)) keys.insert(keys.end(), {"map_polylines", "map_polylines_mask"});
  return keys;
}

std::vector<LegendEntry> vector_legend(const Config& config) {
  using namespace map_colours;
  std::vector<LegendEntry> legend = {{"subject", {subject_ink}},    {"other agents", {others_ink}},
                                     {"target path", {target_ink}}, {"lane centre", {centre_line_ink}},
                                     {"line", {marking}},           {"crosswalk", {crosswalk}}};
  if (has_vectors(config)) {
    legend.push_back({"lights", {green_light, yellow_light, red_light}});
  } else {
    legend.insert(legend.end(), {{"road edge", {road_edge}},
                                 {"stop sign", {stop_sign}},
                                 {"speed bump", {speed_bump}},
                                 {"driveway", {driveway}}});
  }
  return legend;
}

}  // namespace rasterfeed::cli
