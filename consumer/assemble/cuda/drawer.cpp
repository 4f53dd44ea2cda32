#include "consumer/assemble/cuda/drawer.h"

namespace rasterfeed::cuda {

Drawer::Drawer(ImageShape image, const ResidentMaps& maps)
    : bands_(Bands::of(image.width, image.height)),
      scratch_(allocate(scratch_bytes)),
      tables_(upload(std::as_bytes(std::span(&stroke_tables, 1)))),
      resident_x_(upload(std::as_bytes(std::span(maps.x)))),
      resident_y_(upload(std::as_bytes(std::span(maps.y)))) {
  static_assert((most_packed_edges + 1) * (sizeof(Stroke) + sizeof(Crossing) + 3 * 32 / 8) <= scratch_bytes);
}

Scratch Drawer::scratch_for(std::uint32_t edges) const {
  return {static_cast<std::byte*>(scratch_.get()), Scratch::room_for(edges), bands_};
}

bool Drawer::fits(std::size_t samples, std::uint32_t edges) const {
  return samples * scratch_for(edges).sample_bytes() <= scratch_bytes;
}

void Drawer::draw(const StagedBatch& batch, const ImageTarget& image, cudaStream_t stream) {
  const ResidentPoints resident{static_cast<const double*>(resident_x_.get()),
                                static_cast<const double*>(resident_y_.get())};
  const auto launch = [&](const Runs& runs, std::uint32_t edges) {
    if (!fits(runs.rows(), edges)) fail(ErrorKind::internal, "a sample of {} edges", edges);
    const Drawing drawing{image, scratch_for(edges), resident, static_cast<const StrokeTables*>(tables_.get())};
    check(draw_images(runs, drawing, stream), "draw a batch");
  };
  const std::lock_guard lock(mutex_);
  // The batch before may have been drawn on another stream.
  check(cudaStreamWaitEvent(stream, scratch_is_free_.get()), "wait for an event");
  batch.for_each_launch([this](std::size_t samples, std::uint32_t edges) { return fits(samples, edges); }, launch);
  check(cudaEventRecord(scratch_is_free_.get(), stream), "record an event");
}

}  // namespace rasterfeed::cuda
