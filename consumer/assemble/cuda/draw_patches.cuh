#pragma once

#include "consumer/assemble/cuda/patch.cuh"
#include "consumer/assemble/cuda/warp.cuh"

namespace rasterfeed::cuda {

/// A stroke as a thread needs it for one pixel.
struct alignas(16) ReadyStroke {
  StrokeWeights weights;
  std::uint32_t colour_and_channels;  ///< The number of channels is the top byte.
  std::uint32_t first_byte;           ///< Of its first channel, in the patch.
};

/// A warp's shared memory, in front of its patch.
struct alignas(16) WarpMemory {
  union {
    ReadyStroke strokes[32];
    std::uint32_t values[256];  ///< The value table, once all is drawn.
  };
  std::uint32_t queue[64];
  std::uint32_t falloff[32];
  /// What the stage's last layer with fills has covered: for each 8 x 4 pixels a word, and in it a byte for each row.
  std::uint32_t covered[8];
};

/// The edges of one stage whose bands meet the patch. It gives them out in order, one to each lane.
class Candidates {
 public:
  __device__ Candidates(const std::uint32_t* in_row, const std::uint32_t* in_column, int first_edge, int end_edge,
                        std::uint32_t* queue)
      : in_row_(in_row), in_column_(in_column), end_edge_(end_edge), queue_(queue), word_(first_edge / 32 - 32) {
    next_bits_ = load(word_ + 32) & (threadIdx.x == 0 ? ~0U << first_edge % 32 : ~0U);
  }

  /// False when none is left. Otherwise `edge` is this lane's, or -1 if there are too few.
  __device__ bool take(int& edge) {
    const int lane = threadIdx.x;
    while (count_ < 32) {
      if (busy_lanes_ == 0) {
        if ((word_ + 32) * 32 >= end_edge_) break;
        word_ += 32;
        bits_ = next_bits_;
        next_bits_ = load(word_ + 32);
        busy_lanes_ = __ballot_sync(all_lanes, bits_ != 0);
        continue;
      }
      const int giver = __ffs(busy_lanes_) - 1;
      busy_lanes_ &= busy_lanes_ - 1;
      const std::uint32_t bits = __shfl_sync(all_lanes, bits_, giver);
      if ((bits >> lane & 1) != 0) {
        queue_[(front_ + count_ + __popc(bits & ((1U << lane) - 1))) & 63] = (word_ + giver) * 32 + lane;
      }
      count_ += __popc(bits);
    }
    if (count_ <= 0) return false;
    __syncwarp();
    edge = lane < count_ ? static_cast<int>(queue_[front_ + lane]) : -1;
    __syncwarp();
    front_ ^= 32;
    count_ = max(count_ - 32, 0);
    return true;
  }

 private:
  /// This lane's word of the 32 from `first_word` on.
  __device__ std::uint32_t load(int first_word) const {
    const int word = first_word + threadIdx.x;
    const int edges_left = end_edge_ - word * 32;
    if (edges_left <= 0) return 0;
    return in_row_[word] & in_column_[word] & (edges_left < 32 ? (1U << edges_left) - 1 : ~0U);
  }

  const std::uint32_t* in_row_;
  const std::uint32_t* in_column_;
  int end_edge_;
  std::uint32_t* queue_;
  int word_;
  std::uint32_t bits_ = 0, next_bits_;
  std::uint32_t busy_lanes_ = 0;
  int front_ = 0, count_ = 0;
};

/// Paints the insides of a stage's fills. Each lane owns eight pixels of one row, and sees every crossing in turn.
/// Returns the first channel of the last layer that it painted, whose cover it leaves in `memory`, or -1.
inline __device__ int paint_insides(const Patch& patch, Candidates candidates, const Crossing* crossings,
                                    const PackedShape* shapes, WarpMemory& memory) {
  const int row = threadIdx.x / 4;
  const int part = threadIdx.x % 4;
  Insides insides;
  std::uint32_t fill = ~0U;
  int channel = -1;
  std::uint32_t paint = 0;  // The colour, and in the top byte whether there are three channels.
  const auto paint_layer = [&] {
    if (insides.covered == 0) return;
    patch.paint(channel, insides.covered, paint & 0xff);
    if (paint >> 24 == 0) return;
    patch.paint(channel + 1, insides.covered, paint >> 8 & 0xff);
    patch.paint(channel + 2, insides.covered, paint >> 16 & 0xff);
  };
  for (int edge = 0; candidates.take(edge);) {
    Crossing own{};
    if (edge >= 0) own = crossings[edge];
    const std::uint32_t own_rows = bit_range(own.top - patch.top, own.bottom - 1 - patch.top) & 0xff;
    const PackedShape shape = shapes[own.shape_number];
    for (unsigned rest = __ballot_sync(all_lanes, own_rows != 0); rest != 0; rest &= rest - 1) {
      const int giver = __ffs(rest) - 1;
      const std::uint32_t fill_and_rows = __shfl_sync(all_lanes, own.shape_number << 8 | own_rows, giver);
      const std::uint32_t x_at_zero = __shfl_sync(all_lanes, own.x_at_zero, giver);
      const std::uint32_t slope = __shfl_sync(all_lanes, own.slope, giver);
      if (fill_and_rows >> 8 != fill) {
        fill = fill_and_rows >> 8;
        insides.close_fill();
        // Within a stage, all fills of one layer have one colour.
        if (const int next = __shfl_sync(all_lanes, int{shape.first_channel}, giver); next != channel) {
          paint_layer();
          insides.covered = 0;
          channel = next;
          paint = __shfl_sync(all_lanes, std::uint32_t(shape.colour | shape.has_three_channels << 24), giver);
        }
      }
      if ((fill_and_rows >> row & 1) != 0) {
        insides.cross(x_at_zero + slope * (patch.top + row) - ((patch.left + 8 * part) << 16));
      }
    }
  }
  insides.close_fill();
  paint_layer();
  reinterpret_cast<std::uint8_t*>(memory.covered)[8 * part + row] = insides.covered;
  return channel;
}

/// The pixels of the patch that a stroke may change: those whose column and row both have a bit.
struct Footprint {
  std::uint32_t columns = 0;
  std::uint32_t rows = 0;
};

inline __device__ Footprint footprint_of(const Stroke& stroke, const Patch& patch) {
  const bool along_x = stroke.along_x != 0;
  const int start = along_x ? patch.left : patch.top;
  const int first = max(stroke.first_step(), start);
  const int last = min(stroke.last_step(), start + (along_x ? Patch::width : Patch::height) - 1);
  const int across = along_x ? patch.top : patch.left;
  const std::uint32_t steps = bit_range(first - start, last - start);
  const std::uint32_t sides = bit_range(min(stroke.middle_at(first), stroke.middle_at(last)) - 1 - across,
                                        max(stroke.middle_at(first), stroke.middle_at(last)) + 1 - across);
  return along_x ? Footprint{steps, sides} : Footprint{sides, steps};
}

/// Each of the low four bits as a whole byte.
inline __device__ std::uint32_t bytes_of_bits(std::uint32_t bits) {
  return ((bits & 15) * 0x204081 & 0x01010101) * 0xff;
}

/// Blends into one pixel, in order, the strokes whose bits are set.
inline __device__ void blend_pixel(const Patch& patch, int x, int y, std::uint32_t strokes, const WarpMemory& memory) {
  std::uint8_t* const pixel = patch.bytes + (y * Patch::width + x) * patch.pixel_stride;
  for (; strokes != 0; strokes &= strokes - 1) {
    const ReadyStroke stroke = memory.strokes[__ffs(strokes) - 1];
    const int alpha =
        stroke.weights.alpha_at(patch.left + x, patch.top + y, reinterpret_cast<const std::uint8_t*>(memory.falloff));
    const std::uint32_t colour = stroke.colour_and_channels;
    std::uint8_t* const value = pixel + stroke.first_byte;
    value[0] = blended(value[0], colour & 0xff, alpha);
    if (colour < 2 << 24) continue;
    value[patch.channel_stride] = blended(value[patch.channel_stride], colour >> 8 & 0xff, alpha);
    if (colour < 3 << 24) continue;
    value[2 * patch.channel_stride] = blended(value[2 * patch.channel_stride], colour >> 16 & 0xff, alpha);
  }
}

/// Blends a stage's strokes, 32 at a time. For each 8 x 4 pixels, every lane first says which pixels its stroke may
/// reach. Transposed, those bits tell every lane which strokes may reach its pixel.
inline __device__ void blend_strokes(const Patch& patch, Candidates candidates, const Stroke* strokes,
                                     int covered_channel, WarpMemory& memory) {
  const int lane = threadIdx.x;
  for (int edge = 0; candidates.take(edge);) {
    Footprint footprint;
    bool hidden_by_cover = false;
    if (edge >= 0) {
      const Stroke stroke = strokes[edge];
      // A layer's three channels can lie partly in another pass.
      const int first = max(int(stroke.first_channel), patch.first_channel);
      const int end =
          min(stroke.first_channel + (stroke.has_three_channels != 0 ? 3 : 1), patch.first_channel + patch.channels);
      if (first < end) {
        footprint = footprint_of(stroke, patch);
        memory.strokes[lane] = {
            StrokeWeights(stroke),
            std::uint32_t(stroke.colour >> 8 * (first - stroke.first_channel) | (end - first) << 24),
            std::uint32_t((first - patch.first_channel) * patch.channel_stride)};
      }
      // A fill's own colour, blended into its inside, changes nothing.
      hidden_by_cover = stroke.is_fill != 0 && int(stroke.first_channel) == covered_channel;
    }
    __syncwarp();
    const std::uint32_t upper_rows = bytes_of_bits(footprint.rows);
    const std::uint32_t lower_rows = bytes_of_bits(footprint.rows >> 4);
#pragma unroll 2
    for (int part = 0; part < 8; ++part) {
      std::uint32_t pixels =
          __byte_perm(footprint.columns, 0, part / 2 * 0x1111) & (part % 2 == 0 ? upper_rows : lower_rows);
      if (hidden_by_cover) pixels &= ~memory.covered[part];
      if (__any_sync(all_lanes, pixels != 0) == 0) continue;
      blend_pixel(patch, part / 2 * 8 + lane % 8, part % 2 * 4 + lane / 8, transposed(pixels, lane), memory);
    }
    __syncwarp();
  }
}

/// A warp for each patch of each sample. It draws all channels in shared memory, and then writes them out.
__global__ void __launch_bounds__(32) draw_patches(const Runs runs, const Drawing drawing) {
  extern __shared__ WarpMemory shared[];
  WarpMemory& memory = shared[0];
  const Sample own = own_sample(runs);
  const auto& sample = *reinterpret_cast<const PackedSample*>(own.directory);
  const ImageTarget& image = drawing.image;
  const Patch patch(reinterpret_cast<std::uint8_t*>(shared + 1), image);
  memory.falloff[threadIdx.x] = reinterpret_cast<const std::uint32_t*>(drawing.tables->falloff)[threadIdx.x];
  patch.start(own.slot, sample, image);

  const Scratch& scratch = drawing.scratch;
  const Bands& bands = scratch.bands;
  const int column = patch.left >> bands.column_shift;
  const std::uint32_t* in_row = scratch.mask(blockIdx.y, patch.top >> bands.row_shift);
  int first_edge = 0;
  for (std::uint32_t stage = 0; stage < sample.stages; ++stage) {
    const int end_edge = in_slot<std::uint32_t>(own.slot, sample.stage_ends_at)[stage];
    const auto candidates = [&](int mask) {
      return Candidates(in_row, scratch.mask(blockIdx.y, mask), first_edge, end_edge, memory.queue);
    };
    const int covered_channel =
        paint_insides(patch, candidates(bands.rows + bands.columns + column), scratch.crossings(blockIdx.y),
                      in_slot<PackedShape>(own.slot, sample.shapes_at), memory);
    __syncwarp();
    blend_strokes(patch, candidates(bands.rows + column), scratch.strokes(blockIdx.y), covered_channel, memory);
    __syncwarp();
    first_edge = end_edge;
  }

  for (int i = threadIdx.x; i < 256 / 4 && image.value_bytes > 1; i += 32) {
    reinterpret_cast<uint4*>(memory.values)[i] = __ldg(reinterpret_cast<const uint4*>(image.values) + i);
  }
  __syncwarp();
  if (image.value_bytes == 1) PatchWriter<std::uint8_t>(patch, image, memory.values).write(own.row);
  if (image.value_bytes == 2) PatchWriter<std::uint16_t>(patch, image, memory.values).write(own.row);
  if (image.value_bytes == 4) PatchWriter<std::uint32_t>(patch, image, memory.values).write(own.row);
}

}  // namespace rasterfeed::cuda
