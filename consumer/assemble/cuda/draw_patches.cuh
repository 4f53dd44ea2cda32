#pragma once

#include "consumer/assemble/cuda/blend_strokes.cuh"
#include "consumer/assemble/cuda/paint_insides.cuh"
#include "consumer/assemble/cuda/work.cuh"

namespace rasterfeed::cuda {

/// A warp for each patch of each sample. It draws all channels in shared memory, and then writes them out.
__global__ void __launch_bounds__(32, patches_at_once) draw_patches(const Launch launch) {
  extern __shared__ WarpMemory shared[];
  WarpMemory& memory = shared[0];
  const Work work(launch);
  const PackedSample& sample = work.sample;
  const ImageTarget& image = launch.image;
  const Patch patch(reinterpret_cast<std::uint8_t*>(shared + 1), image);
  memory.falloff[threadIdx.x] = reinterpret_cast<const std::uint32_t*>(launch.tables->falloff)[threadIdx.x];
  const Bands& bands = launch.bands;
  const int row_mask = patch.top >> bands.row_shift;
  const int stroke_mask = bands.rows + (patch.left >> bands.column_shift);
  const int crossing_mask = stroke_mask + bands.columns;
  work.prefetch_mask(row_mask);
  work.prefetch_mask(stroke_mask);
  work.prefetch_mask(crossing_mask);
  patch.start(work.slot, sample, image);

  int first_edge = 0;
  for (std::uint32_t stage = 0; stage < sample.stages; ++stage) {
    const int end_edge = in_slot<std::uint32_t>(work.slot, sample.stage_ends_at)[stage];
    const auto candidates = [&](int mask) {
      return Candidates(work.mask(row_mask), work.mask(mask), first_edge, end_edge, memory.queue);
    };
    const int covered_channel = paint_insides(patch, candidates(crossing_mask), work.crossings(),
                                              in_slot<PackedShape>(work.slot, sample.shapes_at), memory);
    __syncwarp();
    blend_strokes(patch, candidates(stroke_mask), work.strokes, covered_channel, memory);
    __syncwarp();
    first_edge = end_edge;
  }

  for (int i = threadIdx.x; i < 256 / 4 && image.value_bytes > 1; i += 32) {
    reinterpret_cast<uint4*>(memory.values)[i] = __ldg(reinterpret_cast<const uint4*>(image.values) + i);
  }
  __syncwarp();
  const std::size_t row = launch.first_row + work.entry.row;
  if (image.value_bytes == 1) PatchWriter<std::uint8_t>(patch, image, memory.values).write(row);
  if (image.value_bytes == 2) PatchWriter<std::uint16_t>(patch, image, memory.values).write(row);
  if (image.value_bytes == 4) PatchWriter<std::uint32_t>(patch, image, memory.values).write(row);
}

}  // namespace rasterfeed::cuda
