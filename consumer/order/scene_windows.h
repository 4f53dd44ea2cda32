#pragma once

#include "consumer/dataset/dataset_impl.h"

namespace rasterfeed {

/// One epoch's order for a store that is larger than memory: the scenes are shuffled, taken `window` at a time, and
/// the samples of each window are shuffled among themselves. The disk then reads each scene once, and ahead of need.
/// Like Order, its results may never change.
class SceneWindows {
 public:
  /// A dataset's samples in one scene.
  struct Run {
    std::int64_t first_index;
    std::int64_t size;
    std::uint32_t source;
    std::uint64_t scene;
  };

  /// Throws unless the dataset lists its samples in the order of its zarrs.
  static std::vector<Run> runs_of(const Dataset::Impl& dataset);

  SceneWindows(const Dataset::Impl& dataset, std::span<const Run> runs, std::int64_t window, std::uint64_t key);

  /// The dataset index at `position`. Entering a window starts reading the next.
  std::int64_t at(std::int64_t position);

 private:
  std::size_t run_at(std::int64_t position) const;
  void read_ahead(std::size_t window) const;

  const Dataset::Impl& dataset_;
  std::size_t window_;
  std::uint64_t key_;
  std::vector<Run> shuffled_;
  std::vector<std::int64_t> starts_{0};
  std::size_t first_unread_window_ = 0;
};

}  // namespace rasterfeed
