#include <cmath>

#include "cli/panel.h"
#include "common/config/elements.h"

namespace rasterfeed::cli {
namespace {

constexpr Ink sketch_ground = {24, 24, 30};

std::pair<const char*, Ink> name_and_ink(LineKind line_kind) {
  switch (line_kind) {
    case LineKind::subject: return {"subject", subject_ink};
    case LineKind::other_agents: return {"other agents", others_ink};
    case LineKind::target_path: return {"target path", target_ink};
    case LineKind::route: return {"route", {0, 150, 170}};
    case LineKind::road_line: return {"line", map_colours::marking};
    case LineKind::crosswalk: return {"crosswalk", map_colours::crosswalk};
    case LineKind::road_edge: return {"road edge", map_colours::road_edge};
    case LineKind::stop_sign: return {"stop sign", map_colours::stop_sign};
    case LineKind::speed_bump: return {"speed bump", map_colours::speed_bump};
    case LineKind::driveway: return {"driveway", map_colours::driveway};
    case LineKind::green_light: return {"lights", map_colours::green_light};
    case LineKind::yellow_light: return {"lights", map_colours::yellow_light};
    case LineKind::red_light: return {"lights", map_colours::red_light};
    case LineKind::lane_centre: break;
  }
  return {"lane centre", {190, 190, 200}};
}

void paint_line(const Sketch::Line& line, const PanelFrame& frame, Picture& picture) {
  const Ink ink = name_and_ink(line.line_kind).second;
  std::vector<Spot> spots;
  spots.reserve(line.points.size() + 1);
  for (const auto [x, y] : line.points) spots.push_back(frame(x, y));
  if (spots.size() < 2 || line.form == Sketch::Form::dots) {
    for (const Spot spot : spots) picture.line(spot, spot, ink, 3, line.strength);
    return;
  }
  if (line.form == Sketch::Form::closed) spots.push_back(spots[0]);
  for (std::size_t i = 1; i < spots.size(); ++i) picture.line(spots[i - 1], spots[i], ink, line.width, line.strength);
  // The arrow is in the middle of the lane, because arrows at the ends would overlap where lanes join.
  const Spot tip = spots[spots.size() / 2];
  const Spot tail = spots[spots.size() / 2 - 1];
  if (line.form != Sketch::Form::arrow || (tip.x == tail.x && tip.y == tail.y)) return;
  for (const double spread : {-0.5, 0.5}) {
    const double back = std::atan2(tail.y - tip.y, tail.x - tip.x) + spread;
    picture.line(tip, {tip.x + 6 * std::cos(back), tip.y + 6 * std::sin(back)}, ink);
  }
}

SampleValues values_in(const Batch& batch, const Fields& fields) {
  SampleValues sample;
  for (const Field& field : fields.all()) {
    const auto array = std::ranges::find(batch.arrays, field.key, &Array::key);
    const bool is_there = array != batch.arrays.end() && array->dtype == field.dtype;
    sample.bytes.emplace_back(is_there ? static_cast<const std::byte*>(array->data) : nullptr,
                              is_there ? array->bytes() : 0);
  }
  return sample;
}

}  // namespace

Panel sketch_panel(const Formats& formats, std::size_t format, int zoom, int side) {
  const Config& config = formats.config();
  const Format& sketcher = *formats.chosen()[format];
  const SketchStyle style = sketcher.sketch_style().value_or(SketchStyle{});
  const bool is_beside_raster = has_raster(config);
  const double scale = side / style.metres;
  const PanelFrame frame =
      is_beside_raster ? raster_frame(config, zoom) : PanelFrame{{side * style.subject_at, side * 0.5}, scale, -scale};
  const int width = is_beside_raster ? config.raster_size[0] * zoom : side;
  const int height = is_beside_raster ? config.raster_size[1] * zoom : side;
  const auto paint = [=, &formats, &sketcher](const Batch& batch) {
    Sketch sketch;
    sketcher.sketch(values_in(batch, formats.fields()), sketch);
    Picture picture(width, height, sketch_ground);
    for (const Sketch::Line& line : sketch.lines) paint_line(line, frame, picture);
    return picture;
  };
  return {is_beside_raster ? config.formats[format].name : "", width, height, frame.x_scale, paint};
}

std::vector<LegendEntry> sketch_legend(const SketchStyle& style) {
  std::vector<LegendEntry> legend;
  for (const LineKind line_kind : style.line_kinds) {
    const auto [name, ink] = name_and_ink(line_kind);
    if (legend.empty() || legend.back().text != name) legend.push_back({name, {}});
    legend.back().inks.push_back(ink);
  }
  return legend;
}

}  // namespace rasterfeed::cli
