#include "producer/worker/job_samples.h"

#include <algorithm>
#include <vector>

#include "common/os/clock.h"

namespace rasterfeed {

JobSamples::JobSamples(const SampleBuilder& builder, std::span<const SampleRef> samples, std::span<std::byte> slot)
    : builder_(builder), samples_(samples), slot_(slot), planned_(samples.size()) {
  if (builder.slot_layout().ragged_room != 0) build_ragged();
}

void JobSamples::build_ragged() {
  static thread_local std::vector<ShapeList> shapes;
  shapes.resize(std::max(shapes.size(), samples_.size()));
  const SlotLayout& layout = builder_.slot_layout();
  // The rows end where the first picture is still sure to fit. After the first sample they leave half of the slot to
  // the pictures, since a sample whose picture does not fit must be built again.
  const std::size_t end =
      slot_.size() - layout.record_bytes - samples_.size() * layout.directory_bytes - layout.most_tile_bytes;
  const std::size_t usual_end = layout.most_tile_bytes != 0 ? std::min(end, slot_.size() / 2) : end;
  const std::uint64_t deadline = now_ns() + most_cpu_job_ns;
  const std::size_t start = layout.record_at(samples_.size());
  std::size_t used = start;
  std::size_t count = 0;
  for (; count < samples_.size(); ++count) {
    if (count > 0 && (used + (used - start) / count > usual_end || now_ns() > deadline)) break;
    try {
      used += builder_.build(samples_[count], &slot_[layout.record_at(count)], shapes[count],
                             slot_.subspan(used, end - used));
    } catch (const Error&) {
      if (count == 0) throw;
      break;
    }
  }
  samples_ = samples_.first(count);
  shapes_ = std::span(shapes).first(count);
  planned_ = (used + layout.record_bytes - 1) / layout.record_bytes;
}

const ShapeList& JobSamples::build(std::size_t i) const {
  static thread_local ShapeList shapes;
  if (!shapes_.empty()) return shapes_[i];
  builder_.build(samples_[i], &slot_[builder_.slot_layout().record_at(i)], shapes);
  return shapes;
}

}  // namespace rasterfeed
