#pragma once

#include <list>
#include <mutex>

#include "common/cuda/cuda.h"

namespace rasterfeed::cuda {

/// Streams of our own, so that copies run beside the trainer's kernels. Every call needs a DeviceScope.
class CopyStreams {
 public:
  /// Calls `enqueue` with a stream that no other thread is using, and sleeps until its work is done.
  template <typename Enqueue>
  void run(const Enqueue& enqueue) {
    std::list<Entry> own;
    {
      const std::lock_guard lock(mutex_);
      if (!idle_.empty()) own.splice(own.end(), idle_, idle_.begin());
    }
    const Entry& entry = own.empty() ? own.emplace_back() : own.front();
    enqueue(entry.stream.get());
    check(cudaEventRecord(entry.done.get(), entry.stream.get()), "record an event");
    check(cudaEventSynchronize(entry.done.get()), "finish a copy");
    const std::lock_guard lock(mutex_);
    idle_.splice(idle_.end(), own);
  }

 private:
  struct Entry {
    Stream stream = make_stream();
    Event done = make_event();
  };

  std::mutex mutex_;
  std::list<Entry> idle_;
};

}  // namespace rasterfeed::cuda
