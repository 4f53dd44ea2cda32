#pragma once

#include "consumer/assemble/cuda/warp.cuh"
#include "consumer/assemble/cuda/work.cuh"

namespace rasterfeed::cuda {

/// The bands that one edge may reach, a bit for each.
struct Reach {
  std::uint32_t rows = 0;
  std::uint32_t stroke_columns = 0;
  std::uint32_t crossing_columns = 0;
};

/// Writes the edge's stroke and crossing, each only if it can change a pixel.
inline __device__ Reach set_up_edge(const Edge& edge, std::uint32_t number, const Launch& launch, const Work& work) {
  const Bands& bands = launch.bands;
  const int width = launch.image.width;
  const int height = launch.image.height;
  Reach reach;
  if (Stroke stroke; set_up_stroke(edge, width, height, *launch.tables, stroke)) {
    work.strokes[number] = stroke;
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
    work.crossings()[number] = crossing;
    reach.rows |= bit_range(crossing.top >> bands.row_shift, (crossing.bottom - 1) >> bands.row_shift);
    // Past the polygon's right end its crossings cancel, so those bands need none of them.
    const int left = min(edge.from.x, edge.to.x) >> subpixel_bits;
    reach.crossing_columns = bit_range(left >> bands.column_shift, edge.right >> bands.column_shift);
  }
  return reach;
}

/// A thread for each edge. It projects, clips and sets up the edge, once for all the pixels that it reaches.
__global__ void __launch_bounds__(edges_a_block, set_up_blocks_at_once) set_up_edges(const Launch launch) {
  constexpr int warps = edges_a_block / 32;
  __shared__ std::uint32_t masks[Bands::most_masks][warps + 1];
  const Work work(launch);
  if (blockIdx.x * edges_a_block >= work.room) return;

  const std::uint32_t number = blockIdx.x * edges_a_block + threadIdx.x;
  Reach reach;
  if (number < work.sample.edges) {
    reach = set_up_edge(find_edge(work.slot, work.sample, launch.resident, number), number, launch, work);
  }

  // Lane n gets the word of band n. The words go through shared memory, so that a band's are stored together.
  const Bands& bands = launch.bands;
  const int lane = threadIdx.x % 32;
  const int warp = threadIdx.x / 32;
  const std::uint32_t on_image = (1U << bands.columns) - 1;
  const std::uint32_t in_row = transposed(reach.rows, lane);
  const std::uint32_t in_column =
      transposed((reach.stroke_columns & on_image) | reach.crossing_columns << bands.columns, lane);
  if (lane < bands.rows) masks[lane][warp] = in_row;
  masks[bands.rows + lane][warp] = in_column;
  __syncthreads();
  for (int mask = threadIdx.x / warps; mask < bands.masks(); mask += 32) {
    work.mask(mask)[blockIdx.x * warps + threadIdx.x % warps] = masks[mask][threadIdx.x % warps];
  }
}

}  // namespace rasterfeed::cuda
