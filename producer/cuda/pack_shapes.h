#pragma once

#include "common/raster/packed_shapes.h"
#include "producer/cpu/painter.h"
#include "producer/shape_list/shape_list.h"

namespace rasterfeed {

/// Appends samples to a slot in the form that the CUDA kernels read. One thread uses it at a time.
class ShapePacker {
 public:
  /// The slot's first `used` bytes are taken. It has room for `most_sample_bytes` more when the first sample comes.
  void begin_slot(std::span<std::byte> slot, std::size_t used, std::size_t most_sample_bytes);

  /// `resident_start` is the place of the store's first point among the resident points, if they are on the GPU.
  /// False if the kernels cannot take this sample. Nothing is appended then, and add_drawn() must take it.
  bool add(const ShapeList& shapes, std::optional<std::uint32_t> resident_start, PackedSample& sample);
  /// Draws the whole sample here, with the same bytes.
  void add_drawn(const DrawList& list, int channels, PackedSample& sample);

  /// Past the slot's end, nothing is written. The sample that did not fit must then be left out.
  bool fits() const { return used_ <= slot_.size(); }
  std::size_t used() const { return used_; }

 private:
  /// An outline's place in the slot, shared by all shapes that draw it.
  struct PlacedOutline {
    std::uint32_t first;
    std::uint16_t right;
    bool is_resident;
  };

  bool place_outlines(const ShapeList& shapes, std::optional<std::uint32_t> resident_start);
  bool pack_layers(const ShapeList& shapes);
  void add_tiles(const DrawList& list, int first_channel, int channels, PackedSample& sample);
  /// Returns the offset at which the values begin.
  template <typename T>
  std::uint32_t append(std::span<const T> values, std::size_t alignment = 16);

  std::span<std::byte> slot_;
  std::size_t used_ = 0;
  std::size_t most_sample_bytes_ = 0;

  // These are reused between samples, so that a sample allocates nothing.
  std::vector<PlacedOutline> outlines_;
  std::vector<PackedShape> packed_;
  std::vector<std::uint16_t> block_shapes_;
  std::vector<std::uint32_t> stage_ends_;
  std::vector<PackedBackground> backgrounds_;
  DrawList satellite_;
  CpuPainter painter_;
};

}  // namespace rasterfeed
