#include "producer/worker/fill_slot.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>

#include "common/base/copy_past_caches.h"
#include "common/trace/trace.h"
#include "producer/worker/fill_shapes.h"

namespace rasterfeed {
namespace {

std::span<std::byte> part_of(const Ring& pool, const PoolPlace& place, std::size_t bytes) {
  const std::span<std::byte> all = pool.all_slots();
  if (place.offset > all.size() || bytes > all.size() - place.offset)
    fail(ErrorKind::internal, "a place outside the pool");
  return all.subspan(place.offset, bytes);
}

/// Appends one sample's tiles at `used`, and writes its new directory. False if they do not fit.
bool copy_tiles(std::span<const std::byte> from, std::span<const BlockEntry> directory, std::span<std::byte> to,
                BlockEntry* new_directory, std::size_t& used) {
  // The CPU renderer writes a sample's tiles in one run, and GL in many.
  std::size_t run_at = 0;
  std::size_t run_bytes = 0;
  const auto copy_run = [&] {
    if (run_at + run_bytes > from.size()) fail(ErrorKind::internal, "a shared sample's tiles lie outside its slot");
    copy_past_caches(to.data() + used - run_bytes, from.data() + run_at, run_bytes);
  };
  for (const BlockEntry entry : directory) {
    *new_directory++ = {static_cast<std::uint32_t>(used / tile_bytes), entry.present, entry.background};
    if (entry.present == 0) continue;
    const std::size_t at = std::size_t{entry.first_tile} * tile_bytes;
    const std::size_t bytes = std::popcount(entry.present) * tile_bytes;
    if (used + bytes > to.size()) return false;
    if (at != run_at + run_bytes) {
      copy_run();
      run_at = at;
      run_bytes = 0;
    }
    run_bytes += bytes;
    used += bytes;
  }
  copy_run();
  return true;
}

/// Like Backend::draw(), from these rows of a slot's copy.
DrawResult copy_samples(const SampleBuilder& builder, std::span<const std::byte> from, std::size_t from_planned,
                        std::span<const std::uint32_t> rows, std::span<std::byte> to) {
  const bool whole =
      rows.size() == from_planned && std::ranges::adjacent_find(rows, std::greater_equal()) == rows.end();
  if (whole && from.size() <= to.size()) {
    copy_past_caches(to.data(), from.data(), from.size());
    return {rows.size(), from.size()};
  }
  const SlotLayout& layout = builder.slot_layout();
  const ImageShape image = builder.image();
  const std::size_t entries = std::size_t{1} * image.channels * blocks_in(image.height) * blocks_in(image.width);
  DrawResult drawn{.bytes = layout.tiles_at(rows.size())};
  for (const std::uint32_t row : rows) {
    std::memcpy(&to[layout.record_at(drawn.count)], &from[layout.record_at(row)], layout.record_bytes);
    const auto* directory = reinterpret_cast<const BlockEntry*>(from.data() + layout.directory_at(from_planned, row));
    auto* new_directory = reinterpret_cast<BlockEntry*>(to.data() + layout.directory_at(rows.size(), drawn.count));
    std::size_t used = drawn.bytes;
    if (!copy_tiles(from, {directory, entries}, to, new_directory, used)) break;
    drawn = {.count = drawn.count + 1, .bytes = used};
  }
  return drawn;
}

}  // namespace

message::Filled fill_slot(const message::Job& job, Stream& stream, const Ring* pool, Backend& backend) {
  const SampleBuilder& builder = stream.builder();
  const std::span<std::byte> slot = stream.ring.slot(job.slot);
  if (slot.size() < builder.slot_layout().least_slot_bytes())
    fail_system("the ring's slots are too small for a sample");
  std::size_t planned = std::min(job.samples.size(), builder.slot_layout().most_planned(slot.size()));
  DrawResult drawn;
  StageTimes times;
  if (pool != nullptr && !job.pool_rows.empty()) {
    const trace::Span span("rasterfeed reuse", job.first, planned);
    drawn = copy_samples(builder, part_of(*pool, job.place, job.place.bytes), job.place.planned,
                         std::span(job.pool_rows).first(planned), slot);
    finish_copies();
    times.share_ns = span.elapsed_ns();
  } else {
    Stream& target = pool != nullptr ? stream.on_host() : stream;
    const bool as_shapes = stream.spec.as_shapes != 0;
    const trace::Span span(as_shapes ? "rasterfeed shapes" : "rasterfeed draw", job.first, planned);
    const JobSamples samples(builder, std::span(job.samples).first(planned), slot);
    planned = samples.planned();
    const std::uint64_t records_ns = span.elapsed_ns();
    drawn = as_shapes ? fill_shapes(builder, samples, slot) : backend.draw(target, samples, job.slot);
    drawn.build_ns += records_ns;
    const std::uint64_t elapsed = span.elapsed_ns();
    times = {drawn.build_ns, elapsed - std::min(elapsed, drawn.build_ns + drawn.read_back_ns), drawn.read_back_ns};
  }
  if (pool != nullptr && job.pool_rows.empty()) {
    const trace::Span span("rasterfeed keep", job.first, drawn.count);
    std::memcpy(part_of(*pool, job.place, drawn.bytes).data(), slot.data(), drawn.bytes);
    times.share_ns = span.elapsed_ns();
  }
  return {job.stream,
          job.first,
          job.slot,
          std::uint32_t(planned),
          std::uint32_t(drawn.count),
          std::uint32_t(drawn.bytes),
          drawn.on_device,
          pool != nullptr,
          times,
          std::uint32_t(drawn.as_shapes)};
}

}  // namespace rasterfeed
