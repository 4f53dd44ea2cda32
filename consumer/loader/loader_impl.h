#pragma once

#include <deque>

#include "consumer/assemble/host/image_pool.h"
#include "consumer/dataset/dataset_impl.h"
#include "consumer/feed/feed.h"
#include "consumer/order/order.h"
#include "consumer/order/scene_windows.h"

namespace rasterfeed {

/// A place in the stream of epochs.
struct Cursor {
  std::uint64_t seed = 0;
  std::uint64_t epoch = 0;
  std::int64_t position = 0;
};

struct Loader::Impl {
  Impl(std::shared_ptr<const Dataset::Impl> samples, LoaderOptions options);
  void refuse_forked_child() const;
  std::string order_name() const;

  pid_t process = ::getpid();
  std::shared_ptr<const Dataset::Impl> dataset;
  std::int64_t shuffle_window;
  std::vector<SceneWindows::Run> scene_runs;
  Order order;
  Batching batching;
  BatchFormat format;
  std::size_t prefetch_batches;
  bool augments;
  std::uint64_t rank;
  std::function<void()> while_waiting;
  std::shared_ptr<ImagePool> pool = std::make_shared<ImagePool>();
  std::optional<Feed> feed;

  std::mutex mutex;  ///< Guards the four below.
  Cursor next;
  bool epoch_was_set = false;
  std::uint64_t own_orders = 0;    ///< Calls of batches().
  std::shared_ptr<Cursor> latest;  ///< Of the last epoch that was started, unless `next` was changed since.
};

/// One batch's indices, and the epoch's position after it.
struct Indices {
  std::vector<std::int64_t> indices;
  Cursor first;  ///< Decides the augmentation.
  std::int64_t position_after = 0;
};

struct Epoch::Impl {
  ~Impl();
  void prefetch();

  struct Queued {
    std::shared_ptr<PendingBatch> pending;
    std::int64_t position_after;
    std::exception_ptr refusal;  ///< Of its indices. It is thrown in its turn.
  };

  std::shared_ptr<Loader::Impl> loader;
  std::function<std::optional<Indices>()> next_indices;  ///< Empty once it has ended.
  std::shared_ptr<Cursor> cursor;
  std::size_t largest_batch = 1;
  std::deque<Queued> queue = {};
  std::shared_ptr<void> spares = loader->pool->keep_spares();  ///< Null once every batch is asked for.
};

/// A forked child has none of its parent's threads, and shares its sockets. It must leave the parent's objects alone.
template <typename T>
std::shared_ptr<T> owned_by_this_process(T* object) {
  return {object, [owner = ::getpid()](T* dying) {
            if (::getpid() == owner) delete dying;
          }};
}

}  // namespace rasterfeed
