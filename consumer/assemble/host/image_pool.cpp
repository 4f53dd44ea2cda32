#include "consumer/assemble/host/image_pool.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/fail.h"
#include "common/base/shortage.h"
#include "common/os/resources.h"

namespace rasterfeed {
namespace {

void unmap(std::span<std::byte> block) { ::munmap(block.data(), block.size()); }

std::span<std::byte> as_block(void* memory, std::size_t bytes) {
  if (memory == MAP_FAILED) {
    fail_system("there is no memory for a batch of {} MiB; {}, or lower the batch size", bytes >> 20,
                memory_advice(bytes));
  }
  ::madvise(memory, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(memory), bytes};
}

std::span<std::byte> map_block(std::size_t bytes) {
  return as_block(::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), bytes);
}

/// Linux aligns a mapping to huge pages only if its size is a multiple of theirs, and else a move would split them.
std::span<std::byte> grown_block(std::span<std::byte> block, std::size_t bytes) {
  constexpr std::size_t huge_page = 2 << 20;
  const std::size_t whole = bytes > 4 * huge_page ? (bytes + huge_page - 1) / huge_page * huge_page : bytes;
  return as_block(::mremap(block.data(), block.size(), whole, MREMAP_MAYMOVE), whole);
}

/// A weak reference from a block or a token to its pool, which may have been destroyed first.
class PoolReference {
 public:
  explicit PoolReference(std::weak_ptr<ImagePool> pool) : pool_(std::move(pool)) {}

  /// Returns null in a forked child, because one of the parent's threads may have held the pool's mutex at the fork.
  std::shared_ptr<ImagePool> lock() const { return ::getpid() == owner_ ? pool_.lock() : nullptr; }

 private:
  std::weak_ptr<ImagePool> pool_;
  pid_t owner_ = ::getpid();
};

}  // namespace

ImagePool::~ImagePool() { std::ranges::for_each(spare_, unmap); }

std::shared_ptr<void> ImagePool::take(std::size_t bytes) {
  const std::span<std::byte> block = spare_or_new(bytes);
  return {block.data(), [block, pool = PoolReference(weak_from_this())](void*) {
            const auto alive = pool.lock();
            alive ? alive->give_back(block) : unmap(block);
          }};
}

std::shared_ptr<void> ImagePool::keep_spares() {
  {
    const std::lock_guard lock(mutex_);
    ++running_epochs_;
  }
  return {this, [pool = PoolReference(weak_from_this())](void*) {
            const auto alive = pool.lock();
            if (!alive) return;
            std::unique_lock lock(alive->mutex_);
            --alive->running_epochs_;
            alive->release_surplus(std::move(lock));
          }};
}

void ImagePool::require_room(std::size_t batch_bytes, std::size_t count, MemoryLimit (*limit)()) {
  const std::size_t needed = batch_bytes * count;
  const std::lock_guard lock(mutex_);
  if (needed <= approved_bytes_) return;
  const std::uint64_t resident = use_of(::getpid()).private_bytes;
  const std::uint64_t other_uses = resident - std::min<std::uint64_t>(resident, spare_bytes_ + lent_bytes_);
  const MemoryLimit most = limit();
  if (needed + other_uses > most.bytes) {
    fail_input(
        "a batch takes {} MiB, and {} in memory at once, but {} {} MiB, of which this process uses {} for "
        "other "
        "things; lower the batch size or the prefetch, or take uint8 images",
        batch_bytes >> 20, count == 1 ? "it must lie" : fmt::format("{} batches lie", count),
        most.is_cgroups ? "this job's cgroup allows" : "this machine has", most.bytes >> 20, other_uses >> 20);
  }
  approved_bytes_ = needed;
}

std::size_t ImagePool::spare_bytes() const {
  const std::lock_guard lock(mutex_);
  return spare_bytes_;
}

std::span<std::byte> ImagePool::spare_or_new(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  const auto fits = [bytes](std::span<std::byte> spare) { return spare.size() >= bytes && spare.size() / 2 <= bytes; };
  auto found = std::find_if(spare_.rbegin(), spare_.rend(), fits);
  // A rollout's batches grow sample by sample, and a block that grows with them keeps its pages.
  const auto nearly_fits = [bytes](std::span<std::byte> spare) {
    return spare.size() < bytes && spare.size() > bytes / 2;
  };
  if (found == spare_.rend()) found = std::find_if(spare_.rbegin(), spare_.rend(), nearly_fits);
  std::span<std::byte> block = found != spare_.rend() ? *found : map_block(bytes);
  if (found != spare_.rend()) {
    if (block.size() < bytes) block = grown_block(block, bytes + bytes / 4);
    spare_bytes_ -= found->size();
    spare_.erase(std::next(found).base());
  }
  lent_bytes_ += block.size();
  return block;
}

void ImagePool::give_back(std::span<std::byte> block) {
  std::unique_lock lock(mutex_);
  spare_.push_back(block);
  spare_bytes_ += block.size();
  lent_bytes_ -= block.size();
  release_surplus(std::move(lock));
}

void ImagePool::release_surplus(std::unique_lock<std::mutex> lock) {
  constexpr std::size_t few_blocks = 3;
  constexpr std::size_t little_memory = 512 << 20;
  const auto has_surplus = [&] {
    return running_epochs_ > 0 ? spare_.size() > few_blocks && spare_bytes_ > little_memory : spare_bytes_ > idle_bytes;
  };
  while (has_surplus()) {
    const std::span<std::byte> oldest = spare_.front();
    spare_.erase(spare_.begin());
    spare_bytes_ -= oldest.size();
    // Unmapping a large block is slow, and no other thread should wait for it.
    lock.unlock();
    unmap(oldest);
    lock.lock();
  }
}

}  // namespace rasterfeed
