#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "common/sample/tiles.h"
#include "consumer/assemble/cuda/expand.h"
#include "consumer/assemble/cuda/pools.h"

namespace rasterfeed::cuda {

/// The samples of one batch, as they lie in the GPU's copies of slots.
class StagedBatch {
 public:
  struct Part {
    std::shared_ptr<Staging> staging;
    Run run;
    std::vector<std::uint32_t> edges;  ///< For each sample. They are 0 for tiles.
  };

  explicit StagedBatch(const SlotLayout& layout) : layout_(layout) {}

  /// Any thread may call it.
  void add(Part part);

  using Fits = std::function<bool(std::size_t samples, std::uint32_t most_edges)>;
  using Launch = std::function<void(const Runs& runs, std::uint32_t most_edges)>;
  /// Cuts the whole batch into launches, each as long as `fits` allows.
  void for_each_launch(const Fits& fits, const Launch& launch) const;

  /// By first row.
  const std::map<std::size_t, Part>& parts() const { return parts_; }

 private:
  SlotLayout layout_;
  std::mutex mutex_;
  std::map<std::size_t, Part> parts_;
};

}  // namespace rasterfeed::cuda
