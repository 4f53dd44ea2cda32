#pragma once

#include <set>

#include "launcher/supervise/supervisor.h"

namespace rasterfeed {

/// Gives streams of one spec a pool, for as long as it can be of use.
class Sharing {
 public:
  Sharing(std::size_t window, Scheduler& scheduler, Supervisor& supervisor, Supervisor::Notify notify)
      : window_(window), scheduler_(scheduler), supervisor_(supervisor), notify_(std::move(notify)) {}

  /// Call it after the scheduler has got the stream. A new pool takes the number `spare_id`.
  void join(const message::Open& open, bool has_device_ring, StreamId spare_id);
  /// Call it after the scheduler has dropped the stream.
  void leave(StreamId stream);

  /// Closes the pools that have nothing left for their one stream.
  void close_spent_pools();

  /// The memory that pools have really taken.
  std::uint64_t bytes() const;

 private:
  struct Group {
    std::set<StreamId> streams;
    std::uint64_t largest_slot = 0;
    bool has_device_ring = false;
    StreamId pool_id = 0;
    Descriptor memory;
    std::shared_ptr<SamplePool> pool;
  };

  void open_pool(Group& group, StreamId id);

  std::size_t window_;
  Scheduler& scheduler_;
  Supervisor& supervisor_;
  Supervisor::Notify notify_;
  std::map<SpecDigest, Group> groups_;
};

}  // namespace rasterfeed
