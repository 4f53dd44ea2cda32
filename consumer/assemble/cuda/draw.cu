// The cuda renderer. It draws packed shapes straight into a batch, with two kernels.
//
// set_up_edges has a thread for each edge. It writes the edge's stroke and crossing to scratch memory, with bit masks
// that say which bands of rows and columns the edge may reach. draw_patches has a warp for each 32 x 8 pixels. It finds
// its edges in those masks, and each thread applies to its own pixels the ones that reach them, in drawing order.
//
// A thread writes only to pixels that it owns, and never to an address made of a coordinate. The producer has counted
// the edges, and the host has made room for that count. So no shape, however odd, can make a kernel fault.
#include "consumer/assemble/cuda/draw_patches.cuh"
#include "consumer/assemble/cuda/set_up_edges.cuh"

namespace rasterfeed::cuda {

cudaError_t draw_images(const Launch& launch, cudaStream_t stream) {
  const ImageTarget& image = launch.image;
  if (launch.most_blocks > 0)
    set_up_edges<<<dim3(launch.most_blocks, launch.sample_count), edges_a_block, 0, stream>>>(launch);
  const auto count = [](int size, int unit) { return (size + unit - 1) / unit; };
  const dim3 grid(count(image.width, Patch::width) * count(image.height, Patch::height), launch.sample_count,
                  count(image.channels, Patch::most_channels));
  const std::size_t shared_bytes = sizeof(WarpMemory) + min(image.channels, Patch::most_channels) * Patch::pixels;
  draw_patches<<<grid, 32, shared_bytes, stream>>>(launch);
  return cudaGetLastError();
}

}  // namespace rasterfeed::cuda
