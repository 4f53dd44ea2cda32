#include "consumer/feed/ring_sizing.h"

#include <algorithm>

#include "common/base/log.h"
#include "common/base/shortage.h"
#include "common/protocol/renderer_traits.h"
#include "common/protocol/spec_digest.h"

namespace rasterfeed {
namespace {

constexpr std::size_t page_bytes = 4096;

std::size_t bytes_of(RingShape shape) { return shape.slots * shape.slot_bytes; }

/// The ring that serves these renderers well within `budget` bytes. It exceeds the budget only as far as one slot must,
/// to hold one sample with every tile present.
RingShape choose_ring_shape(const StreamSpec& spec, const message::Welcome& renderers, std::size_t budget) {
  const SlotLayout layout = spec.slot();
  const ImageShape image = spec.picture;
  // A usual sample has all the tiles of its map, and a fiftieth of those of its box channels.
  std::size_t usual_tiles = std::size_t{3} * image.width * image.height + layout.most_tile_bytes / 50;
  // A sample's shapes take about 14 KiB with a resident map, and several times that if they carry their points.
  if (spec.as_shapes != 0 && !draws_satellite(spec.sources.at(0).config)) usual_tiles = 32 << 10;
  const std::size_t heads = layout.tiles_at(renderers.job_samples);
  // Most samples have far fewer ragged rows than the largest. A job that outgrows its slot is only cut short.
  const std::size_t usual_ragged = std::min<std::size_t>(layout.ragged_room / 8, 1 << 20);
  const std::size_t useful = heads + layout.most_varying_bytes() + renderers.job_samples * usual_ragged +
                             std::max(renderers.job_samples * usual_tiles, layout.most_tile_bytes) -
                             layout.most_tile_bytes;
  // There is a slot for each job under way, and a few more for the loader to read.
  const std::size_t slots =
      std::min<std::size_t>(renderers.concurrent_jobs + std::max(renderers.concurrent_jobs / 4, 3U), 4096);
  // Shapes are so small that fewer slots, each with a whole job, are better than many with a sample each.
  const std::size_t least_heads = spec.as_shapes != 0 ? heads : layout.tiles_at(1);
  const std::size_t least = least_heads + layout.most_varying_bytes() + page_bytes - 1;
  const std::size_t slot_bytes = std::max(std::min(useful, budget / slots), least) / page_bytes * page_bytes;
  return {std::clamp<std::size_t>(budget / slot_bytes, 1, slots), slot_bytes};
}

}  // namespace

std::shared_ptr<Rings> make_rings(StreamSpec spec, const message::Welcome& renderers, Assembler& assembler) {
  const RendererTraits& traits = traits_of(renderers.kind);
  assembler.choose_slot_format(renderers, spec);
  // Large images need room for a slot for each renderer, up to a point.
  const std::size_t for_large =
      std::min<std::size_t>(spec.slot().least_slot_bytes() * renderers.concurrent_jobs, 1 << 30);
  const RingShape wanted = choose_ring_shape(spec, renderers, std::max(traits.ring_budget, for_large));
  // The ring takes at most half of what is free, to leave room for a validation loader and for other programs.
  for (std::size_t budget = std::min(bytes_of(wanted), free_shared_memory() / 2);; budget /= 2) {
    const RingShape shape = budget >= bytes_of(wanted) ? wanted : choose_ring_shape(spec, renderers, budget);
    auto rings = std::make_shared<Rings>();
    if (traits.uses_gpu && spec.picture.channels > 0) assembler.offer_device_ring(shape, *rings, spec);
    rings->host = Ring::create(shape, wire::encode(spec));
    if (rings->host) {
      if (bytes_of(shape) < bytes_of(wanted)) {
        log::warn_once(
            fmt::format("/dev/shm is small, so the ring is less than the {} MiB that is fastest; enlarge it "
                        "(docker run --shm-size=1g)",
                        bytes_of(wanted) >> 20));
      }
      rings->digest = digest_of(spec);
      assembler.pin(*rings);
      return rings;
    }
    if (shape.slots == 1 && budget < shape.slot_bytes) {
      // The ring's pages also count towards the cgroup's memory limit, so that limit may be the cause.
      if (free_shared_memory() >= 2 * shape.slot_bytes)
        fail_system("cannot reserve {} KiB for the ring, though /dev/shm has room; {}", shape.slot_bytes >> 10,
                    memory_advice(0));
      fail_system(
          "/dev/shm has {} KiB free, and one sample needs {} KiB; free some, or enlarge it (docker run --shm-size=1g)",
          free_shared_memory() >> 10, shape.slot_bytes >> 10);
    }
  }
}

}  // namespace rasterfeed
