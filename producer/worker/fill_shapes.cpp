#include "producer/worker/fill_shapes.h"

#include "common/os/clock.h"
#include "producer/cuda/pack_shapes.h"

namespace rasterfeed {

DrawResult fill_shapes(const SampleBuilder& builder, const JobSamples& samples, std::span<std::byte> slot) {
  static thread_local DrawList list;
  static thread_local ShapePacker packer;
  const SlotLayout& layout = builder.slot_layout();
  const std::uint64_t start = now_ns();
  std::uint64_t drawing_ns = 0;
  DrawResult drawn{.bytes = layout.directory_at(samples.planned(), samples.size())};
  packer.begin_slot(slot, drawn.bytes, layout.most_tile_bytes);
  while (drawn.count < samples.size()) {
    if (drawn.count > 0 && now_ns() > start + most_cpu_job_ns) break;
    const SampleRef& sample = samples[drawn.count];
    auto& packed = *reinterpret_cast<PackedSample*>(&slot[layout.directory_at(samples.planned(), drawn.count)]);
    try {
      const ShapeList& shapes = samples.build(drawn.count);
      if (!packer.add(shapes, builder.spec().resident_start(sample.source), packed)) {
        // A sample with a bad row also takes this path, so it gets the same error as with the cpu renderer.
        const std::uint64_t drawing_start = now_ns();
        builder.project(sample, shapes, list);
        packer.add_drawn(list, builder.image().channels, packed);
        drawing_ns += now_ns() - drawing_start;
      }
    } catch (const Error&) {
      if (drawn.count == 0) throw;
      break;
    }
    if (!packer.fits()) break;
    ++drawn.count;
    drawn.as_shapes += packed.drawn_on_cpu == 0 ? 1 : 0;
    drawn.bytes = packer.used();
  }
  drawn.build_ns = now_ns() - start - drawing_ns;
  return drawn;
}

}  // namespace rasterfeed
