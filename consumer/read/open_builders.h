#pragma once

#include <unistd.h>

#include <map>
#include <mutex>
#include <set>

#include "consumer/assemble/host/image_pool.h"
#include "consumer/dataset/store_watch.h"
#include "producer/sample/sample_builder.h"

namespace rasterfeed {

/// The stores that this process's SampleReaders have open, and the memory that their samples share.
///
/// Each open source takes dozens of the 65,530 mappings that Linux allows a process, and a program may read from a
/// thousand. So when too many are open, all are closed, and those that are still needed are opened again.
class OpenBuilders {
 public:
  /// What a reader's samples are made of. Its address identifies the reader.
  struct Stream {
    StreamSpec spec;
    std::vector<std::shared_ptr<const OpenSource>> sources;
  };

  struct Open {
    explicit Open(const Stream& stream) : builder(stream.spec), watch(stream.sources) {}

    const SampleBuilder builder;
    std::mutex mutex;  ///< Guards the two members below.
    StoreWatch watch;
    bool is_stale = false;  ///< A store has been replaced since the builder mapped it.
  };

  /// A forked child gets new ones, because one of its parent's threads may have held any lock within the old ones.
  static OpenBuilders& of_this_process();

  /// The builder with which to make a sample of that source. With `as_batches`, the pool keeps a batch's worth of
  /// memory until the stream is closed.
  std::shared_ptr<Open> open(const Stream& stream, std::uint32_t source, bool as_batches);
  /// A thread that still uses the stream's builder keeps it alive.
  void close(const Stream& stream);

  ImagePool& pool() { return *pool_; }

 private:
  struct Entry {
    std::shared_ptr<Open> open;
    std::set<std::uint32_t> sources;
    std::shared_ptr<void> spares;
  };

  pid_t process_ = ::getpid();
  std::shared_ptr<ImagePool> pool_ = std::make_shared<ImagePool>();
  std::mutex mutex_;  ///< Guards the two members below.
  std::map<const Stream*, Entry> entries_;
  std::size_t open_sources_ = 0;
};

}  // namespace rasterfeed
