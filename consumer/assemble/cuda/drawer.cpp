#include "consumer/assemble/cuda/drawer.h"

#include <algorithm>
#include <utility>

namespace rasterfeed::cuda {

Drawer::Drawer(ImageShape image, const ResidentMaps& maps)
    : bands_(Bands::of(image.width, image.height)),
      scratch_(allocate(scratch_bytes)),
      tables_(upload(std::as_bytes(std::span(&stroke_tables, 1)))),
      resident_x_(upload(std::as_bytes(std::span(maps.x)))),
      resident_y_(upload(std::as_bytes(std::span(maps.y)))) {
  static_assert(scratch_bytes / (edges_a_block * (sizeof(Stroke) + sizeof(Crossing))) <= 1 << 14,
                "a Launch counts blocks in 14 bits");
  static_assert((most_packed_edges + 1) * (sizeof(Stroke) + sizeof(Crossing) + Bands::most_masks / 8) <= scratch_bytes);
}

void Drawer::draw(const StagedBatch& batch, const ImageTarget& image, cudaStream_t stream) {
  Launch launch{
      .image = image,
      .resident = {static_cast<const double*>(resident_x_.get()), static_cast<const double*>(resident_y_.get())},
      .tables = static_cast<const StrokeTables*>(tables_.get()),
      .scratch = static_cast<std::byte*>(scratch_.get()),
      .bands = bands_};
  std::uint32_t blocks = 0;
  std::uint8_t slots = 0;
  const auto send = [&] {
    // A busy patch occupies one warp for long. Starting the busiest samples first keeps the GPU from idling at the end.
    std::ranges::sort(std::span(launch.samples, launch.sample_count), std::greater(),
                      [](const Launch::Sample& sample) { return std::uint32_t(sample.blocks); });
    check(draw_images(launch, stream), "draw a batch");
    launch.first_row += std::exchange(launch.sample_count, 0);
    launch.most_blocks = blocks = slots = 0;
  };

  const std::lock_guard lock(mutex_);
  // The batch before may have been drawn on another stream.
  check(cudaStreamWaitEvent(stream, scratch_is_free_.get()), "wait for an event");
  for (const auto& [first_row, part] : batch.parts()) {
    for (std::uint32_t i = 0; i < part.edges.size(); ++i) {
      if (part.edges[i] > most_packed_edges) fail(ErrorKind::internal, "a sample of {} edges", part.edges[i]);
      const std::uint32_t own = blocks_for(part.edges[i]);
      if (launch.sample_count == Launch::most_samples || (i == 0 && slots == Launch::most_slots) ||
          (blocks + own) * block_bytes(bands_.masks()) > scratch_bytes) {
        send();
      }
      if (i == 0 || slots == 0) launch.slots[slots++] = part.run.slot;
      const std::uint32_t row = launch.sample_count++;
      const std::size_t head = part.run.first_directory + i * sizeof(PackedSample);
      launch.samples[row] = {head / Launch::Sample::head_unit, blocks, own, slots - 1U, row};
      blocks += own;
      launch.most_blocks = std::max(launch.most_blocks, own);
    }
  }
  send();
  check(cudaEventRecord(scratch_is_free_.get(), stream), "record an event");
}

}  // namespace rasterfeed::cuda
