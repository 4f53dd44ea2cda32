#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "common/base/cgroup.h"

namespace rasterfeed {

/// Memory for batches of images. Fresh pages cost twenty times what used ones do, so a block comes back when its last
/// reference dies, on whatever thread, and is kept as a spare for the next batch. The pool grows and never waits, so
/// the user may keep any batch.
class ImagePool : public std::enable_shared_from_this<ImagePool> {
 public:
  /// What the pool may keep between epochs. It is enough for single reads, each of which is an epoch of its own.
  static constexpr std::size_t idle_bytes = 64 << 20;

  ~ImagePool();

  std::shared_ptr<void> take(std::size_t bytes);

  /// An epoch holds the result while it runs. When the last such token dies, the spares beyond `idle_bytes` go back to
  /// the system, and so do the batches that the user lets go of later.
  std::shared_ptr<void> keep_spares();

  /// Refuses batches of which `count` cannot lie in memory at once, beside what else this process holds. Linux would
  /// grant the memory, and kill the process when it is filled. The check runs only when the need has grown.
  void require_room(
      std::size_t batch_bytes, std::size_t count, MemoryLimit (*limit)() = [] { return memory_limit(); });

  std::size_t spare_bytes() const;

 private:
  std::span<std::byte> spare_or_new(std::size_t bytes);
  void give_back(std::span<std::byte> block);
  void release_surplus(std::unique_lock<std::mutex> lock);

  mutable std::mutex mutex_;
  std::vector<std::span<std::byte>> spare_;  ///< The oldest comes first.
  std::size_t spare_bytes_ = 0;
  std::size_t lent_bytes_ = 0;
  std::size_t approved_bytes_ = idle_bytes;
  int running_epochs_ = 0;
};

}  // namespace rasterfeed
