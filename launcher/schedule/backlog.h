#pragma once

#include "launcher/share/sample_pool.h"

namespace rasterfeed {

/// Later renderers have higher numbers.
using RendererId = std::uint64_t;

struct WantedSample {
  Ticket ticket;
  SampleRef sample;
  int crashes = 0;
  /// The oldest renderer that may draw it. A suspect waits for a new one, since others may be dying of the same cause.
  RendererId first_renderer = 0;
  std::uint32_t pool_row = 0;
};

/// The samples of one job, with consecutive tickets.
struct Run {
  std::vector<WantedSample> samples;
  std::shared_ptr<SamplePool::Entry> source = nullptr;  ///< The entry to copy from, or null if they are to be drawn.
};

/// The samples that one stream has asked for and that no job holds.
///
/// Each is in one of three places. Most are *waiting* to be drawn, in the order of their tickets. One that the stream's
/// pool offers becomes part of a *pending copy*, which is ready once the pool's entry has been drawn. One that was in
/// a renderer when that crashed is a *suspect*, and is drawn alone. What a job does not answer comes back to the
/// waiting or the suspects, and so does a copy whose entry has gone. So every ticket is answered once, whatever
/// happens.
class Backlog {
 public:
  explicit Backlog(StreamId stream) : stream_(stream) {}

  /// With a null pool the stream shares nothing.
  void share_through(std::shared_ptr<SamplePool> pool);
  SamplePool* pool() const { return pool_.get(); }

  std::size_t size() const { return waiting_.size() + samples_to_copy_; }
  void add(const message::Request& request);
  void cancel(const message::Cancel& cancel);
  /// Takes back all but the run's first `answered` samples. Those that have been in a crash become suspects.
  void hand_back(const Run& run, std::size_t answered);

  bool has_suspect_for(RendererId id) const { return !suspects_.empty() && id >= suspects_.front().first_renderer; }
  Run take_suspect();

  /// Notes which of the pending copies have become ready.
  void update_copies();
  /// Plans copies of what the pool offers, and returns whether take() has any samples.
  bool prepare();
  /// Returns samples to copy, or else at most `most` samples to draw.
  Run take(std::size_t most);

 private:
  /// A pending copy does not keep its entry alive, or a stopped trainer could hold the whole pool.
  struct PendingCopy {
    std::weak_ptr<SamplePool::Entry> entry;
    std::vector<WantedSample> samples;
  };

  void plan_copies();
  void cancel_copies();

  StreamId stream_;
  std::shared_ptr<SamplePool> pool_;
  std::deque<WantedSample> waiting_;
  std::deque<WantedSample> suspects_;
  std::deque<PendingCopy> waiting_copies_;  ///< Their entries are being drawn.
  std::deque<PendingCopy> ready_copies_;
  std::size_t samples_to_copy_ = 0;
};

}  // namespace rasterfeed
