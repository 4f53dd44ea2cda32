#include "launcher/sharing.h"

#include <sys/stat.h>

#include <algorithm>

namespace rasterfeed {
namespace {

RingShape pool_shape(std::uint64_t slot_bytes, std::uint64_t window) {
  constexpr std::uint64_t bytes_a_sample = 256 << 10;  // A usual sample takes half, but pages are seldom full.
  constexpr std::uint64_t least_bytes = 256 << 20;
  const std::uint64_t budget = std::max(window * bytes_a_sample, least_bytes);
  // A job needs a whole slot's room to start, so a page of four slots is three quarters full before it is skipped.
  const std::uint64_t page = std::clamp<std::uint64_t>(4 * slot_bytes, 4 << 20, 1 << 30);
  return {std::clamp<std::uint64_t>(budget / page, 2, 4096), page};
}

}  // namespace

void Sharing::join(const message::Open& open, bool has_device_ring, StreamId spare_id) {
  if (window_ == 0 || open.digest == SpecDigest{}) return;
  Group& group = groups_[open.digest];
  group.streams.insert(open.stream);
  group.largest_slot = std::max(group.largest_slot, open.ring.slot_bytes);
  group.has_device_ring |= has_device_ring;
  const bool alone = group.streams.size() == 1;
  if (alone && has_device_ring) return;  // Draw straight to the GPU until there is a stream to share with.
  if (group.pool) {
    scheduler_.share_through(open.stream, group.pool);
  } else {
    open_pool(group, spare_id);
  }
  if (group.pool && group.has_device_ring && !alone) {
    notify_({0, "trainers of one config share their drawing; gl sends what they share through the host, not direct"});
  }
}

void Sharing::open_pool(Group& group, StreamId id) {
  const RingShape shape = pool_shape(group.largest_slot, window_);
  try {
    group.memory = anonymous_memory("rasterfeed-pool", shape.slots * shape.slot_bytes);
  } catch (const Error& error) {
    return notify_({1, fmt::format("each trainer is drawn for separately: {}", error.what())});
  }
  group.pool_id = id;
  group.pool = std::make_shared<SamplePool>(id, shape, window_);
  supervisor_.open_memory(id, message::OpenPool{id, shape}, {group.memory.get()});
  for (const StreamId stream : group.streams) scheduler_.share_through(stream, group.pool);
}

void Sharing::leave(StreamId stream) {
  const auto found =
      std::ranges::find_if(groups_, [stream](const auto& entry) { return entry.second.streams.contains(stream); });
  if (found == groups_.end()) return;
  Group& group = found->second;
  group.streams.erase(stream);
  if (!group.streams.empty()) return;
  if (group.pool) supervisor_.close_memory(group.pool_id);
  groups_.erase(found);
}

void Sharing::close_spent_pools() {
  for (auto& [digest, group] : groups_) {
    if (!group.pool || !group.pool->is_spent()) continue;
    scheduler_.share_through(*group.streams.begin(), nullptr);
    supervisor_.close_memory(group.pool_id);
    group.pool = nullptr;
    group.memory.reset();
  }
}

std::uint64_t Sharing::bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& [digest, group] : groups_) {
    if (struct stat status{}; ::fstat(group.memory.get(), &status) == 0) bytes += status.st_blocks * 512;
  }
  return bytes;
}

}  // namespace rasterfeed
