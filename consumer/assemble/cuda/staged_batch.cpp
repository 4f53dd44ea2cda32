#include "consumer/assemble/cuda/staged_batch.h"

namespace rasterfeed::cuda {

void StagedBatch::add(Part part) {
  const std::lock_guard lock(mutex_);
  const std::size_t first_row = part.run.first_row;
  parts_.emplace(first_row, std::move(part));
}

void StagedBatch::for_each_launch(const Fits& fits, const Launch& launch) const {
  Runs runs{.record_bytes = std::uint32_t(layout_.record_bytes),
            .directory_bytes = std::uint32_t(layout_.directory_bytes)};
  std::uint32_t most_edges = 0;
  for (const auto& [first_row, part] : parts_) {
    for (std::uint32_t i = 0; i < part.edges.size(); ++i) {
      const bool is_out_of_runs = i == 0 && runs.count == Runs::capacity;
      if (runs.count > 0 && (is_out_of_runs || !fits(runs.rows() + 1, std::max(most_edges, part.edges[i])))) {
        launch(runs, most_edges);
        runs.count = 0;
        most_edges = 0;
      }
      if (i == 0 || runs.count == 0) {
        runs.runs[runs.count++] = {part.run.slot, part.run.first_record + i * runs.record_bytes,
                                   part.run.first_directory + i * runs.directory_bytes, part.run.first_row + i};
      }
      runs.end_row = part.run.first_row + i + 1;
      most_edges = std::max(most_edges, part.edges[i]);
    }
  }
  if (runs.count > 0) launch(runs, most_edges);
}

}  // namespace rasterfeed::cuda
