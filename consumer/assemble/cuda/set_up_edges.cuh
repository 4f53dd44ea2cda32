#pragma once

#include "consumer/assemble/cuda/draw.h"
#include "consumer/assemble/cuda/slots.cuh"
#include "consumer/assemble/cuda/warp.cuh"

namespace rasterfeed::cuda {

/// The bands that one edge may reach, a bit for each.
struct Reach {
  std::uint32_t rows = 0;
  std::uint32_t stroke_columns = 0;
  std::uint32_t crossing_columns = 0;
};

/// Writes the edge's stroke and crossing, each only if it can change a pixel.
inline __device__ Reach set_up_edge(const Edge& edge, std::uint32_t number, const Drawing& drawing) {
  const Bands& bands = drawing.scratch.bands;
  const int width = drawing.image.width;
  const int height = drawing.image.height;
  Reach reach;
  if (Stroke stroke; set_up_stroke(edge, width, height, *drawing.tables, stroke)) {
    drawing.scratch.strokes(blockIdx.y)[number] = stroke;
    const int first = stroke.first_step();
    const int last = stroke.last_step();
    const int low = min(stroke.middle_at(first), stroke.middle_at(last)) - 1;
    const int high = max(stroke.middle_at(first), stroke.middle_at(last)) + 1;
    const bool along_x = stroke.along_x != 0;
    reach.rows = bit_range((along_x ? low : first) >> bands.row_shift, (along_x ? high : last) >> bands.row_shift);
    reach.stroke_columns =
        bit_range((along_x ? first : low) >> bands.column_shift, (along_x ? last : high) >> bands.column_shift);
  }
  if (Crossing crossing; is_fill(static_cast<Form>(edge.shape.form)) && set_up_crossing(edge, height, crossing)) {
    drawing.scratch.crossings(blockIdx.y)[number] = crossing;
    reach.rows |= bit_range(crossing.top >> bands.row_shift, (crossing.bottom - 1) >> bands.row_shift);
    // Past the polygon's right end its crossings cancel, so those bands need none of them.
    const int left = min(edge.from.x, edge.to.x) >> subpixel_bits;
    reach.crossing_columns = bit_range(left >> bands.column_shift, edge.right >> bands.column_shift);
  }
  return reach;
}

/// A thread for each edge. It projects, clips and sets up the edge, once for all the pixels that it reaches.
__global__ void __launch_bounds__(Scratch::edges_a_block) set_up_edges(const Runs runs, const Drawing drawing) {
  constexpr int warps = Scratch::edges_a_block / 32;
  __shared__ std::uint32_t masks[3 * 32][warps + 1];
  const Sample own = own_sample(runs);
  const auto& sample = *reinterpret_cast<const PackedSample*>(own.directory);
  if (blockIdx.x * Scratch::edges_a_block >= sample.edges) return;

  const std::uint32_t number = blockIdx.x * Scratch::edges_a_block + threadIdx.x;
  Reach reach;
  if (number < sample.edges)
    reach = set_up_edge(find_edge(own.slot, sample, drawing.resident, number), number, drawing);

  // Lane n gets the word of band n. The words go through shared memory, so that a band's are stored together.
  const Bands& bands = drawing.scratch.bands;
  const int lane = threadIdx.x % 32;
  const int warp = threadIdx.x / 32;
  const std::uint32_t in_row = transposed(reach.rows, lane);
  const std::uint32_t strokes_in_column = transposed(reach.stroke_columns, lane);
  const std::uint32_t crossings_in_column = transposed(reach.crossing_columns, lane);
  if (lane < bands.rows) masks[lane][warp] = in_row;
  if (lane < bands.columns) {
    masks[bands.rows + lane][warp] = strokes_in_column;
    masks[bands.rows + bands.columns + lane][warp] = crossings_in_column;
  }
  __syncthreads();
  for (int mask = threadIdx.x / warps; mask < bands.masks(); mask += 32) {
    drawing.scratch.mask(blockIdx.y, mask)[blockIdx.x * warps + threadIdx.x % warps] = masks[mask][threadIdx.x % warps];
  }
}

}  // namespace rasterfeed::cuda
