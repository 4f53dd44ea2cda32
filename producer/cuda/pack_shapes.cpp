#include "producer/cuda/pack_shapes.h"

#include "common/base/limits.h"
#include "producer/shape_list/project.h"

namespace rasterfeed {
namespace {

static_assert(sizeof(PackedSample) == shape_head_bytes);

std::size_t aligned_up(std::size_t bytes, std::size_t alignment) { return (bytes + alignment - 1) & -alignment; }

/// The layers leave out boxes that miss the image. So the corners of the rest are near it if the boxes are not huge.
bool are_boxes_near(const ShapeList& shapes) {
  constexpr int most_box_pixels = most_packed_pixels - limits::raster_side - 32;
  const auto most_metres =
      static_cast<float>(most_box_pixels / (std::abs(shapes.matrix[0][0]) + std::abs(shapes.matrix[0][1])));
  int near = 1;
  for (const Box& box : std::span(shapes.boxes).first(shapes.box_count)) {
    near &= int{std::abs(box.length) + std::abs(box.width) < most_metres} &
            int{std::abs(box.yaw) <= numpy_cosine_limit} & int{std::abs(box.x) + std::abs(box.y) < 1e12};
  }
  return near != 0;
}

/// Says where a new stage must begin: at a fill that has to lie over shapes of another colour in its layer.
class StageCutter {
 public:
  bool begins_stage(const Shape& shape) {
    mixed_ = mixed_ || (has_colour_ && shape.colour != colour_);
    has_colour_ = true;
    colour_ = shape.colour;
    return is_fill(shape.form) && std::exchange(mixed_, false);
  }

 private:
  bool has_colour_ = false;
  bool mixed_ = false;
  Colour colour_ = 0;
};

}  // namespace

void ShapePacker::begin_slot(std::span<std::byte> slot, std::size_t used, std::size_t most_sample_bytes) {
  slot_ = slot;
  used_ = used;
  most_sample_bytes_ = most_sample_bytes;
}

template <typename T>
std::uint32_t ShapePacker::append(std::span<const T> values, std::size_t alignment) {
  const std::size_t at = aligned_up(used_, alignment);
  used_ = at + values.size_bytes();
  if (fits() && !values.empty()) std::memcpy(&slot_[at], values.data(), values.size_bytes());
  return static_cast<std::uint32_t>(at);
}

bool ShapePacker::add(const ShapeList& shapes, std::optional<std::uint32_t> resident_start, PackedSample& sample) {
  if (!are_boxes_near(shapes) || !place_outlines(shapes, resident_start) || !pack_layers(shapes)) {
    return false;
  }
  const std::size_t start = used_;
  sample = {.projection = shapes.projection(), .edges = stage_ends_.back()};
  sample.shapes_at = append<PackedShape>(packed_);
  sample.block_shapes_at = append<std::uint16_t>(block_shapes_);
  sample.boxes_at = append(std::span(shapes.boxes).first(shapes.box_count));
  sample.stage_ends_at = append<std::uint32_t>(stage_ends_);
  sample.stages = stage_ends_.size();
  sample.backgrounds_at = append<PackedBackground>(backgrounds_);
  sample.backgrounds = backgrounds_.size();
  sample.points_at = append<double>({});
  for (std::size_t i = 0; i < shapes.outlines.size(); ++i) {
    if (outlines_[i].is_resident) continue;
    const Outline& outline = shapes.outlines[i];
    for (const double* axis : {outline.x, outline.y}) append(std::span(axis, outline.points), sizeof(double));
  }
  if (shapes.satellite) {
    satellite_.reset(shapes.image.width, shapes.image.height);
    add_satellite(*shapes.satellite, satellite_);
    const auto layer =
        std::ranges::find(shapes.layers, LayerKind::satellite, [](const auto& l) { return l.image.kind; });
    add_tiles(satellite_, layer->image.first_channel, 3, sample);
  }
  if (used_ - start <= most_sample_bytes_) return true;
  used_ = start;
  return false;
}

void ShapePacker::add_drawn(const DrawList& list, int channels, PackedSample& sample) {
  sample = {.drawn_on_cpu = 1};
  add_tiles(list, 0, channels, sample);
}

void ShapePacker::add_tiles(const DrawList& list, int first_channel, int channels, PackedSample& sample) {
  const std::size_t blocks = std::size_t{1} * blocks_in(list.width()) * blocks_in(list.height());
  sample.directory_at = aligned_up(used_, tile_bytes);
  sample.first_ready_channel = first_channel;
  sample.end_ready_channel = first_channel + channels;
  used_ = aligned_up(sample.directory_at + sample.end_ready_channel * blocks * sizeof(BlockEntry), tile_bytes);
  if (!fits()) return;
  TileWriter writer(slot_, used_);
  painter_.draw(list, reinterpret_cast<BlockEntry*>(slot_.data() + sample.directory_at) + first_channel * blocks,
                writer);
  used_ = writer.used();
}

bool ShapePacker::place_outlines(const ShapeList& shapes, std::optional<std::uint32_t> resident_start) {
  constexpr double margin = 4;  // For rounding, here and in the stored bounds.
  outlines_.clear();
  std::uint32_t own_doubles = 0;
  for (const Outline& outline : shapes.outlines) {
    const PixelSpan x(shapes.matrix, 0, *outline.bounds);
    const PixelSpan y(shapes.matrix, 1, *outline.bounds);
    const auto is_near = [](PixelSpan span) {
      return std::abs(span.middle) + span.breadth / 2 + margin < most_packed_pixels;
    };
    if (!is_near(x) || !is_near(y) || outline.points > most_packed_points ||
        (outline.is_lane && outline.points % 2 != 0)) {
      return false;
    }
    PlacedOutline& placed = outlines_.emplace_back();
    placed.is_resident = resident_start && outline.first_point != Outline::not_stored;
    placed.first = placed.is_resident ? static_cast<std::uint32_t>(*resident_start + outline.first_point) : own_doubles;
    placed.right = static_cast<std::uint16_t>(std::max(x.middle + x.breadth / 2 + margin, 0.0));
    own_doubles += placed.is_resident ? 0 : 2 * outline.points;
  }
  return true;
}

bool ShapePacker::pack_layers(const ShapeList& shapes) {
  if (shapes.shapes.size() > most_packed_shapes) return false;
  packed_.clear();
  block_shapes_.clear();
  stage_ends_.clear();
  backgrounds_.clear();
  std::uint32_t edges = 0;
  for (const ShapeLayer& layer : shapes.layers) {
    const auto first_channel = static_cast<std::uint16_t>(layer.image.first_channel);
    for (int i = 0; i < layer.image.channels; ++i) {
      const auto value = static_cast<std::uint16_t>(layer.image.background[i]);
      if (value != 0) backgrounds_.push_back({static_cast<std::uint16_t>(first_channel + i), value});
    }
    const PackedShape of_layer{.has_three_channels = layer.image.channels == 3, .first_channel = first_channel};
    StageCutter stages;
    for (const Shape& shape : shapes.shapes_of(layer)) {
      const bool is_boxes = shape.form == Form::boxes;
      const std::uint32_t points = is_boxes ? 0 : shapes.outlines[shape.first].points;
      const std::uint32_t own_edges = edges_of(shape.form, is_boxes ? shape.count : points);
      if (own_edges == 0) continue;
      if (own_edges > most_packed_edges - edges) return false;
      if (stages.begins_stage(shape)) stage_ends_.push_back(edges);
      const PlacedOutline placed = is_boxes ? PlacedOutline{shape.first, 0, false} : outlines_[shape.first];
      PackedShape& packed = packed_.emplace_back(of_layer);
      packed.first_edge = edges;
      packed.points = points;
      packed.first = placed.first;
      packed.colour = shape.colour;
      packed.form = static_cast<std::uint32_t>(shape.form);
      packed.is_resident = placed.is_resident;
      packed.right = placed.right;
      edges += own_edges;
      while (block_shapes_.size() < blocks_for(edges)) block_shapes_.push_back(packed_.size() - 1);
    }
  }
  block_shapes_.push_back(packed_.size() - 1);
  stage_ends_.push_back(edges);
  return true;
}

}  // namespace rasterfeed
