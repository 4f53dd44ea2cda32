#include "consumer/assemble/cuda/staged_batch.h"

namespace rasterfeed::cuda {

void StagedBatch::add(Part part) {
  const std::lock_guard lock(mutex_);
  const std::size_t first_row = part.run.first_row;
  parts_.emplace(first_row, std::move(part));
}

std::vector<Runs> StagedBatch::runs(const SlotLayout& layout) const {
  std::vector<Runs> all;
  for (const auto& [first_row, part] : parts_) {
    if (all.empty() || all.back().count == Runs::capacity) {
      all.push_back({.record_bytes = std::uint32_t(layout.record_bytes),
                     .directory_bytes = std::uint32_t(layout.directory_bytes)});
    }
    Runs& runs = all.back();
    runs.runs[runs.count++] = part.run;
    runs.end_row = first_row + part.edges.size();
  }
  return all;
}

}  // namespace rasterfeed::cuda
