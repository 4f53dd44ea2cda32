#include "producer/sample/map_layer.h"

#include <algorithm>

#include "producer/sample/project_points.h"

namespace rasterfeed {
namespace {

constexpr Colour ground_colour = rgb(255, 255, 255);
constexpr Colour road_colour = rgb(17, 17, 31);
constexpr Colour crosswalk_colour = rgb(255, 117, 69);
constexpr std::array<Colour, 4> boundary_colours = {rgb(255, 217, 82), rgb(0, 255, 0), rgb(255, 255, 0),
                                                    rgb(255, 0, 0)};

/// A closed outline in the draw list.
struct Outline {
  std::uint64_t shape;
  FaceColour light;
  std::uint32_t first_point = 0;
  std::uint32_t points = 0;
  PixelBox box = {};
  std::array<PixelBox, 2> halves = {};
};

class MapPainter {
 public:
  MapPainter(const Maps& maps, const Matrix<3>& picture_from_world, std::span<const std::uint64_t> active_faces,
             DrawList& list)
      : maps_(maps), matrix_(picture_from_world), active_faces_(active_faces), list_(list) {
    lanes_.clear();
    crosswalks_.clear();
  }

  void take(std::uint64_t shape, const Bounds& bounds) {
    const bool is_lane = maps_.shape_kind[shape] == ShapeKind::lane;
    const FaceColour light = is_lane ? light_of(shape) : FaceColour::none;
    // Lanes off the image count too in the order of the colours.
    if (is_lane &&
        std::find(lights_.begin(), lights_.begin() + light_count_, light) == lights_.begin() + light_count_) {
      lights_[light_count_++] = light;
    }
    if (is_off_image(bounds)) return;
    (is_lane ? lanes_ : crosswalks_).push_back({shape, light});
  }

  void paint() const {
    project_all(lanes_, true);
    project_all(crosswalks_, false);
    for (const Outline& lane : lanes_) {
      list_.add_path(lane.first_point, lane.points, road_colour, list_.new_fill(), lane.box);
    }
    for (const FaceColour light : std::span(lights_).first(light_count_)) {
      const Colour colour = boundary_colours[static_cast<std::size_t>(light)];
      for (const Outline& lane : lanes_) {
        if (lane.light != light) continue;
        const std::uint32_t half = lane.points / 2;
        list_.add_path(lane.first_point + 1, half, colour, 0, lane.halves[0]);
        list_.add_path(lane.first_point + 1 + half, half, colour, 0, lane.halves[1]);
      }
    }
    for (const Outline& walk : crosswalks_)
      list_.add_path(walk.first_point, walk.points, crosswalk_colour, 0, walk.box);
  }

 private:
  FaceColour light_of(std::uint64_t lane) const {
    FaceColour light = FaceColour::none;
    const Rows faces = active_faces_.empty() ? Rows{} : maps_.shape_faces[lane];
    for (std::uint64_t face = faces.begin; face < faces.end; ++face) {
      if (std::ranges::find(active_faces_, maps_.face_id[face]) == active_faces_.end()) continue;
      const FaceColour colour = maps_.face_colour[face];
      if (colour == FaceColour::none || colour > FaceColour::red) {
        fail_input(
            "{}: the lane at ({:.0f}, {:.0f}) has an active face in traffic_controls that is not red, yellow or "
            "green; use the map that belongs to the scenes, or set disable_traffic_light_faces",
            maps_.folder.source(), maps_.shape_bounds[lane].min_x, maps_.shape_bounds[lane].min_y);
      }
      light = std::max(light, colour);
    }
    return light;
  }

  bool is_off_image(const Bounds& bounds) const {
    const auto off = [&](int axis, int size) {
      const double middle = apply(matrix_, axis, (bounds.min_x + bounds.max_x) / 2, (bounds.min_y + bounds.max_y) / 2);
      const double breadth = std::abs(matrix_[axis][0]) * (bounds.max_x - bounds.min_x) +
                             std::abs(matrix_[axis][1]) * (bounds.max_y - bounds.min_y);
      return std::abs(2 * middle - size) > size + breadth + 8;
    };
    return off(0, list_.width()) || off(1, list_.height());
  }

  void project_all(std::vector<Outline>& outlines, bool in_halves) const {
    // Shapes lie far apart in the store, so ask for their points ahead.
    constexpr std::size_t ahead = 2;
    for (std::size_t i = 0; i < outlines.size(); ++i) {
      const Rows later = maps_.shape_points[outlines[std::min(i + ahead, outlines.size() - 1)].shape];
      for (const auto points :
           {maps_.point_x.rows(later.begin, later.end), maps_.point_y.rows(later.begin, later.end)}) {
        for (std::size_t k = 0; k < points.size(); k += 8) __builtin_prefetch(&points[k]);
      }
      outlines[i] = project(outlines[i].shape, in_halves, outlines[i].light);
    }
  }

  Outline project(std::uint64_t shape, bool in_halves, FaceColour light) const {
    const Rows rows = maps_.shape_points[shape];
    const auto count = static_cast<std::uint32_t>(rows.size());
    const std::uint32_t first = list_.add_points(count + 1);
    const auto project_part = [&](std::uint64_t begin, std::uint64_t end) {
      const auto box = project_points(matrix_, maps_.point_x.rows(rows.begin + begin, rows.begin + end),
                                      maps_.point_y.rows(rows.begin + begin, rows.begin + end),
                                      list_.x() + first + 1 + begin, list_.y() + first + 1 + begin);
      if (!box) {
        fail_input("{}: the shape at ({:.0f}, {:.0f}) reaches over {} pixels from the image; raise pixel_size",
                   maps_.folder.source(), maps_.shape_bounds[shape].min_x, maps_.shape_bounds[shape].min_y,
                   most_coordinate >> subpixel_bits);
      }
      return *box;
    };
    const PixelBox front = project_part(0, in_halves ? count / 2 : count);
    const PixelBox back = in_halves ? project_part(count / 2, count) : front;
    list_.x()[first] = list_.x()[first + count];
    list_.y()[first] = list_.y()[first + count];
    return {shape, light, first, count + 1, merged(front, back), {front, back}};
  }

  const Maps& maps_;
  const Matrix<3>& matrix_;
  std::span<const std::uint64_t> active_faces_;
  DrawList& list_;
  std::array<FaceColour, boundary_colours.size()> lights_{};
  std::size_t light_count_ = 0;
  // Kept between samples, so that a sample allocates nothing.
  static inline thread_local std::vector<Outline> lanes_;
  static inline thread_local std::vector<Outline> crosswalks_;
};

double half_diagonal(const Config& config) {
  const double width = config.raster_size[0] * config.pixel_size;
  const double height = config.raster_size[1] * config.pixel_size;
  return std::sqrt(width * width + height * height) / 2;
}

}  // namespace

MapLayer::MapLayer(const fs::path& maps_folder, const Config& config)
    : maps_(maps_folder), reach_(half_diagonal(config)), lights_(!config.disable_traffic_light_faces) {
  if (maps_.map_shapes.size() == 1) grid_.emplace(maps_.shape_bounds.all(), reach_);
}

void MapLayer::add(const Scenes& scenes, const Subject& subject, const Matrix<3>& picture_from_world,
                   DrawList& list) const {
  list.begin_layer(3, ground_colour);
  const Matrix<3> world_from_picture = inverse(picture_from_world);
  const Point centre{apply(world_from_picture, 0, list.width() * 0.5, list.height() * 0.5),
                     apply(world_from_picture, 1, list.width() * 0.5, list.height() * 0.5)};
  const Rows faces = lights_ ? scenes.frame_faces[subject.frame] : Rows{};
  MapPainter painter(maps_, picture_from_world, scenes.active_face.rows(faces.begin, faces.end), list);

  const Rows shapes = maps_.map_shapes[scenes.scene_map[subject.scene]];
  const auto all_bounds = maps_.shape_bounds.rows(shapes.begin, shapes.end);
  const std::span<const std::uint32_t> near = grid_ ? grid_->near(centre) : std::span<const std::uint32_t>();
  const std::size_t candidates = grid_ ? near.size() : all_bounds.size();
  // No branch on the bounds, so that their cache misses overlap.
  static thread_local std::vector<std::uint32_t> taken;
  taken.resize(std::max(taken.size(), candidates));
  std::size_t count = 0;
  for (std::size_t i = 0; i < candidates; ++i) {
    const Bounds& bounds = all_bounds[taken[count] = grid_ ? near[i] : i];
    count += int{centre.x > bounds.min_x - reach_} & int{centre.x < bounds.max_x + reach_} &
             int{centre.y > bounds.min_y - reach_} & int{centre.y < bounds.max_y + reach_};
  }
  for (const std::uint32_t shape : std::span(taken).first(count)) painter.take(shapes.begin + shape, all_bounds[shape]);
  painter.paint();
}

}  // namespace rasterfeed
