#pragma once

#include "launcher/share/sample_pool.h"

namespace rasterfeed {

/// Later renderers have higher numbers.
using RendererId = std::uint64_t;

struct Wanted {
  Ticket ticket;
  SampleRef sample;
  int strikes = 0;
  RendererId not_until = 0;  ///< A suspect waits for a newer renderer: an older one may be dying of the same cause.
  std::uint32_t pool_row = 0;
};

/// The samples of one job, with consecutive tickets.
struct Run {
  std::vector<Wanted> samples;
  std::shared_ptr<SamplePool::Parcel> source = nullptr;  ///< Null: they are to be drawn.
};

/// The samples that one stream has asked for and that no job holds.
class Backlog {
 public:
  explicit Backlog(StreamId stream) : stream_(stream) {}

  /// Null: it shares nothing.
  void share_through(std::shared_ptr<SamplePool> pool);
  SamplePool* pool() const { return pool_.get(); }

  std::size_t size() const { return waiting_.size() + borrowed_; }
  void add(const message::Request& request);
  void cancel(const message::Cancel& cancel);
  /// Samples with strikes become suspects.
  void hand_back(const Run& run, std::size_t answered);

  bool has_suspect_for(RendererId id) const { return !suspects_.empty() && id >= suspects_.front().not_until; }
  Run take_suspect();

  /// Notes which of the parcels that it waits for have been drawn.
  void check_loans();
  /// Borrows what the pool offers, and says whether take() has anything to give.
  bool prepare();
  /// Samples to copy, or else at most `most` to draw.
  Run take(std::size_t most);

 private:
  /// It does not keep its parcel alive, or a stopped trainer could hold the whole pool.
  struct Loan {
    std::weak_ptr<SamplePool::Parcel> parcel;
    std::vector<Wanted> samples;
  };

  void borrow();
  void recall_loans();

  StreamId stream_;
  std::shared_ptr<SamplePool> pool_;
  std::deque<Wanted> waiting_;
  std::deque<Wanted> suspects_;
  std::deque<Loan> awaited_;  ///< Their parcels are being drawn.
  std::deque<Loan> due_;
  std::size_t borrowed_ = 0;
};

}  // namespace rasterfeed
