#include "consumer/assemble/host/image_pool.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/fail.h"

namespace rasterfeed {
namespace {

void unmap(std::span<std::byte> block) { ::munmap(block.data(), block.size()); }

std::span<std::byte> map_block(std::size_t bytes) {
  void* memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) fail_system("there is no memory for a batch of {} MiB; lower the batch size", bytes >> 20);
  ::madvise(memory, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(memory), bytes};
}

}  // namespace

ImagePool::~ImagePool() { std::ranges::for_each(spare_, unmap); }

std::shared_ptr<void> ImagePool::take(std::size_t bytes) {
  std::span<std::byte> block;
  {
    const std::lock_guard lock(mutex_);
    const auto fits = [bytes](std::span<std::byte> spare) {
      return spare.size() >= bytes && spare.size() / 2 <= bytes;
    };
    if (const auto found = std::find_if(spare_.rbegin(), spare_.rend(), fits); found != spare_.rend()) {
      block = *found;
      spare_.erase(std::next(found).base());
    }
  }
  if (block.empty()) block = map_block(bytes);
  // In a forked child the mutex may be held for ever.
  return {block.data(), [block, weak = weak_from_this(), owner = ::getpid()](void*) {
            const auto pool = ::getpid() == owner ? weak.lock() : nullptr;
            pool ? pool->give_back(block) : unmap(block);
          }};
}

void ImagePool::give_back(std::span<std::byte> block) {
  constexpr std::size_t few_blocks = 3;
  constexpr std::size_t little_memory = 512 << 20;
  const std::lock_guard lock(mutex_);
  spare_.push_back(block);
  std::size_t bytes = 0;
  for (const auto spare : spare_) bytes += spare.size();
  while (spare_.size() > few_blocks && bytes > little_memory) {
    bytes -= spare_.front().size();
    unmap(spare_.front());
    spare_.erase(spare_.begin());
  }
}

}  // namespace rasterfeed
