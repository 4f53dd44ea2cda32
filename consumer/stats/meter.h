#pragma once

#include <atomic>
#include <mutex>

#include "common/os/files.h"
#include "common/protocol/report.h"

namespace rasterfeed {

/// Publishes a feed's gauges where its launcher can read them, and asks that launcher for stats. Thread-safe.
class Meter {
 public:
  /// The trainer counts as waiting while one of these lives.
  class Wait {
   public:
    explicit Wait(Meter& meter);
    Wait(const Wait&) = delete;
    ~Wait();

   private:
    Meter& meter_;
  };

  explicit Meter(const TrainerGauges& constants);
  Meter(const Meter&) = delete;
  ~Meter();

  int fd() const { return memory_.get(); }
  std::atomic_ref<std::uint64_t> operator[](std::uint64_t TrainerGauges::*gauge) const {
    return std::atomic_ref(gauges_->*gauge);
  }

  void attached(const fs::path& launcher, std::uint64_t stream, bool is_shared);

  /// JSON, over the time since an earlier call. Calls in quick succession reach back at least a second.
  std::string stats();

 private:
  Descriptor memory_;
  TrainerGauges* gauges_;

  std::mutex mutex_;  ///< Guards all below.
  int waiters_ = 0;
  fs::path launcher_;
  std::uint64_t stream_ = 0;
  Report older_;
  Report newer_;
};

}  // namespace rasterfeed
