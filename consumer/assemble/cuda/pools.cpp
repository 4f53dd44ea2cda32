#include "consumer/assemble/cuda/pools.h"

#include <algorithm>
#include <bit>

namespace rasterfeed::cuda {
namespace {

bool is_unread(const Staging& staging) {
  return std::ranges::all_of(staging.readers,
                             [](const auto& done) { return cudaEventQuery(done->get()) == cudaSuccess; });
}

}  // namespace

std::shared_ptr<Staging> StagingPool::take(std::size_t bytes) {
  // A trainer may queue many steps ahead of its GPU. Past this much, wait for the GPU and do not grow.
  constexpr std::size_t most_bytes_being_read = 256 << 20;
  std::unique_ptr<Staging> staging;
  {
    const std::lock_guard lock(mutex_);
    auto chosen = spare_.end();
    std::size_t being_read = 0;
    bool unread = false;
    for (auto spare = spare_.begin(); spare != spare_.end() && !unread; ++spare) {
      if (spare->bytes < bytes) continue;
      unread = is_unread(*spare);
      if (unread || chosen == spare_.end()) chosen = spare;
      being_read += spare->bytes;
    }
    if (unread || being_read > most_bytes_being_read) {
      staging = std::make_unique<Staging>(std::move(*chosen));
      spare_.erase(chosen);
    }
  }
  if (!staging) staging = std::make_unique<Staging>(Staging{allocate(std::bit_ceil(bytes)), std::bit_ceil(bytes)});
  for (const auto& done : std::exchange(staging->readers, {}))
    check(cudaEventSynchronize(done->get()), "expand a batch");
  return {staging.release(), [this](Staging* returned) {
            const std::unique_ptr<Staging> owner(returned);
            const std::lock_guard lock(mutex_);
            spare_.push_back(std::move(*returned));
          }};
}

void StagingPool::add_reader(Staging& staging, std::shared_ptr<Event> done) {
  const std::lock_guard lock(mutex_);
  staging.readers.push_back(std::move(done));
}

std::shared_ptr<void> BatchPool::take(std::size_t bytes, cudaStream_t stream) {
  const auto block = std::make_shared<std::list<Block>>();
  {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find_if(spare_, [&](const Block& spare) {
      return spare.stream == stream && spare.bytes >= bytes && spare.bytes / 2 <= bytes;
    });
    if (found != spare_.end()) block->splice(block->end(), spare_, found);
  }
  if (block->empty()) block->push_back({allocate(bytes), bytes, stream});
  return {block->front().memory.get(), [block, pool = shared_from_this()](void*) {
            const std::lock_guard lock(pool->mutex_);
            pool->spare_.splice(pool->spare_.begin(), *block);
          }};
}

}  // namespace rasterfeed::cuda
