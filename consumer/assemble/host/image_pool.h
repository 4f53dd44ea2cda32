#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace rasterfeed {

/// Memory for batches of images. Fresh pages cost twenty times what used ones do, so a block comes back when its last
/// reference dies, on whatever thread. The pool grows and never waits, so the user may keep any batch.
class ImagePool : public std::enable_shared_from_this<ImagePool> {
 public:
  ~ImagePool();

  std::shared_ptr<void> take(std::size_t bytes);

 private:
  void give_back(std::span<std::byte> block);

  std::mutex mutex_;
  std::vector<std::span<std::byte>> spare_;
};

}  // namespace rasterfeed
