#pragma once

#include <list>
#include <mutex>

#include "common/cuda/cuda.h"

/// GPU memory that is used again and again, because cudaFree would wait for the trainer's kernels.
/// Every call needs a DeviceScope.
namespace rasterfeed::cuda {

/// A slot's copy on the GPU.
struct Staging {
  Memory memory;
  std::size_t bytes;
  std::vector<std::shared_ptr<Event>> readers = {};  ///< One after each kernel that reads it.
};

class StagingPool {
 public:
  /// Returns a buffer that no kernel reads. Its last reference returns it to the pool, so the pool must outlive it.
  std::shared_ptr<Staging> take(std::size_t bytes);
  void add_reader(Staging& staging, std::shared_ptr<Event> done);

 private:
  std::mutex mutex_;
  std::list<Staging> spare_;  ///< The oldest first.
};

/// Batches for a trainer that has no allocator hook. A block is used again only on the stream that it was made for.
class BatchPool : public std::enable_shared_from_this<BatchPool> {
 public:
  std::shared_ptr<void> take(std::size_t bytes, cudaStream_t stream);

 private:
  struct Block {
    Memory memory;
    std::size_t bytes;
    cudaStream_t stream;
  };

  std::mutex mutex_;
  std::list<Block> spare_;
};

}  // namespace rasterfeed::cuda
