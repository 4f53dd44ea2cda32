#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "common/protocol/messages.h"

namespace rasterfeed {

/// Knows which samples of streams with one spec lie where in their pool, and who has had them. It does no I/O.
///
/// A sample stays until every other stream has copied it, or the stream that it was drawn for has had `window` more.
/// No stream gets one copy twice, nor one that was drawn for itself, so a pool is never a cache.
class SamplePool {
  struct Page {
    std::uint64_t used = 0;
    bool being_written = false;
  };

 public:
  /// The copy of one job's slot. Its bytes stay as they are for as long as this object lives.
  class Parcel {
   public:
    bool is_being_drawn() const { return being_drawn_; }
    bool holds(std::uint32_t row) const { return row < count_; }
    const PoolPlace& place() const { return place_; }

    /// When its job has ended, however. Without `filled` it holds nothing.
    void settle(const message::Filled* filled);
    /// The stream did not get this row after all.
    void give_back(StreamId stream, std::uint32_t row) { taken_.at(stream)[row] = false; }

   private:
    friend class SamplePool;
    bool offers(StreamId stream, std::uint32_t row) const;

    std::shared_ptr<Page> page_;
    PoolPlace place_;
    StreamId drawn_for_ = 0;
    std::vector<SampleRef> samples_;
    std::map<StreamId, std::vector<bool>> taken_;
    std::size_t count_ = 0;
    std::size_t copied_ = 0;  ///< Of the taken rows.
    bool being_drawn_ = true;
    bool is_opening_ = false;
    std::uint64_t number_ = 0;
    std::uint64_t expiry_ = 0;  ///< By its keeper's clock.
  };

  struct Row {
    std::shared_ptr<Parcel> parcel;
    std::uint32_t row;
  };

  SamplePool(StreamId id, RingShape pages, std::size_t window);

  void join(StreamId stream) { members_[stream].credit = static_cast<std::int64_t>(window_); }
  void leave(StreamId stream);

  /// It holds nothing, and will keep nothing until another stream joins.
  bool is_spent() const;
  bool offers(StreamId stream, const SampleRef& sample) const { return find(stream, sample) != nullptr; }
  /// The parcel may still be being drawn.
  std::optional<Row> take(StreamId stream, const SampleRef& sample);

  /// Room for a job of the stream's, which has `under_way` samples being drawn before it. Null if there is none, or if
  /// nobody has been taking this stream's samples.
  std::shared_ptr<Parcel> keep(StreamId stream, const std::vector<SampleRef>& samples, std::size_t slot_bytes,
                               std::size_t under_way);

  /// A job has copied `count` rows out.
  void copied(Parcel& parcel, std::size_t count);
  /// The stream got `count` more samples.
  void advance(StreamId stream, std::size_t count);

 private:
  struct Member {
    std::deque<std::shared_ptr<Parcel>> kept;
    std::uint64_t clock = 0;
    /// Rises as others take its samples, and falls as they expire untaken. Ranks of one job, and trainers with
    /// different seeds, have one spec but little to share, and must not pay for copies or lose the direct path.
    std::int64_t credit = 0;
    std::uint64_t jobs = 0;
  };

  struct Hash {
    std::size_t operator()(const SampleRef& sample) const;
  };

  const Row* find(StreamId stream, const SampleRef& sample) const;
  std::optional<std::size_t> page_with_room(std::size_t bytes);
  void expire(Member& keeper, std::size_t position);

  StreamId id_;
  std::size_t page_bytes_;
  std::size_t window_;
  /// A stream's first samples are kept for trainers that were started with it and attach a little later.
  std::size_t opening_;
  std::vector<std::shared_ptr<Page>> pages_;
  std::map<StreamId, Member> members_;
  std::unordered_multimap<SampleRef, Row, Hash> index_;
  std::uint64_t parcels_ = 0;
};

}  // namespace rasterfeed
