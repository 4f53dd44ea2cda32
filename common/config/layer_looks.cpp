#include "common/config/layer_looks.h"

#include "common/config/paints.h"

namespace rasterfeed {
namespace {

enum class Height { road, area, route, other_time, line, box, mark };

Height height_of(const ResolvedPaint& paint) {
  if (paint.view == BoxView::heading) return Height::mark;
  if (paint.shows_boxes()) return paint.view == BoxView::present ? Height::box : Height::other_time;
  using enum Element;
  if (paint.element == route) return Height::route;
  if (paint.element == road_area || paint.element == drivable_area) return Height::road;
  constexpr std::array areas = {driveway, lane_area, lane, crosswalk_area};
  return std::ranges::count(areas, paint.element) > 0 ? Height::area : Height::line;
}

}  // namespace

std::vector<LayerLook> layer_looks(const Config& config) {
  constexpr auto tints = std::to_array<Rgb>({{255, 217, 82},
                                             {0, 200, 220},
                                             {255, 117, 69},
                                             {190, 120, 255},
                                             {255, 255, 255},
                                             {170, 220, 60},
                                             {255, 70, 70},
                                             {0, 150, 130},
                                             {255, 180, 190},
                                             {170, 110, 40},
                                             {170, 255, 210},
                                             {150, 170, 255}});
  constexpr Rgb road_tint = {110, 110, 120};
  const auto paints = resolve_layers(config);
  std::vector<LayerLook> looks;
  std::vector<Height> heights;
  for (const ImageLayer& layer : image_layers(config)) {
    if (layer.kind != LayerKind::configured) continue;
    Height& height = heights.emplace_back(Height::mark);
    for (const ResolvedPaint& paint : paints[layer.number]) height = std::min(height, height_of(paint));
    const bool says_more = std::ranges::any_of(paints[layer.number], [](const ResolvedPaint& paint) {
      return paint.value != PaintValue::none || paint.view == BoxView::heading;
    });
    looks.push_back({.number = layer.number,
                     .first_channel = layer.first_channel,
                     .channels = layer.channels,
                     .background = layer.background,
                     .covers_boxes = height >= Height::box && says_more});
  }
  std::ranges::stable_sort(looks, {}, [&](const LayerLook& look) { return heights[look.number]; });
  std::size_t used = 0;
  for (LayerLook& look : looks) {
    const bool is_ground = &look == looks.data() && heights[look.number] <= Height::area;
    if (look.channels == 1) look.tint = is_ground ? road_tint : tints[used++ % tints.size()];
  }
  return looks;
}

std::string name_of(const Paint& paint) { return paint.by.empty() ? paint.element : paint.element + " by " + paint.by; }

std::string name_of(const RasterLayer& layer) {
  std::string name;
  for (const Paint& paint : layer.paints) name += (name.empty() ? "" : ", ") + name_of(paint);
  return name;
}

}  // namespace rasterfeed
