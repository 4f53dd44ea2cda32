#pragma once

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
    std::vector<std::uint32_t> edges;  ///< The edge count of each sample. 0 for tiles.
  };

  /// Thread-safe.
  void add(Part part);

  /// The whole batch, in as few launches' arguments as will hold it.
  std::vector<Runs> runs(const SlotLayout& layout) const;

  /// By first row.
  const std::map<std::size_t, Part>& parts() const { return parts_; }

 private:
  std::mutex mutex_;
  std::map<std::size_t, Part> parts_;
};

}  // namespace rasterfeed::cuda
