#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "common/protocol/messages.h"

namespace rasterfeed {

/// Tracks the contents of a pool: shared memory through which streams with one spec pass samples to each other, so that
/// each is drawn once. It does no I/O, and never touches that memory.
///
/// The memory is divided into pages. When a job is drawn for one stream, the renderer also copies its slot into a page,
/// and that copy is an *entry* with a row for each sample. Another stream that wants one of those samples takes the
/// row, and its job is then to copy it out. A page is used again when no entry on it lives any more.
///
/// An entry stays until every other stream has copied it, or the stream that it was drawn for has had `window` more
/// samples. No stream gets one row twice, nor one that was drawn for itself, so a pool is never a cache.
class SamplePool {
  struct Page {
    std::uint64_t used = 0;
    bool being_written = false;
  };

 public:
  /// The copy of one job's slot. Its bytes stay as they are for as long as this object lives.
  class Entry {
   public:
    bool is_being_drawn() const { return being_drawn_; }
    bool holds(std::uint32_t row) const { return row < count_; }
    const PoolPlace& place() const { return place_; }

    /// Call it when the job that draws it has ended. `filled` is null if that made no copy; the entry is then empty.
    void finish(const message::Filled* filled);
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
    std::size_t copied_ = 0;  ///< How many of the taken rows have been copied out.
    bool being_drawn_ = true;
    bool is_early_ = false;
    std::uint64_t number_ = 0;
    std::uint64_t expiry_ = 0;  ///< The entry expires once its member's `delivered` exceeds this.
  };

  struct Row {
    std::shared_ptr<Entry> entry;
    std::uint32_t row;
  };

  SamplePool(StreamId id, RingShape pages, std::size_t window);

  void join(StreamId stream) { members_[stream].credit = static_cast<std::int64_t>(window_); }
  void leave(StreamId stream);

  /// Whether the pool holds nothing, and will store nothing until another stream joins.
  bool is_spent() const;
  bool offers(StreamId stream, const SampleRef& sample) const { return find(stream, sample) != nullptr; }
  /// The entry may still be being drawn.
  std::optional<Row> take(StreamId stream, const SampleRef& sample);

  /// Makes an entry for one of the stream's jobs, which has `under_way` samples in flight ahead of it. Null if there is
  /// no room, or if nobody has been taking this stream's samples.
  std::shared_ptr<Entry> keep(StreamId stream, const std::vector<SampleRef>& samples, std::size_t slot_bytes,
                              std::size_t under_way);

  /// A job has copied `count` rows out.
  void copied(Entry& entry, std::size_t count);
  /// The stream got `count` more samples.
  void advance(StreamId stream, std::size_t count);

 private:
  struct Member {
    std::deque<std::shared_ptr<Entry>> entries;
    std::uint64_t delivered = 0;  ///< The samples that the stream has got. This is the clock by which entries expire.
    /// Rises as others take its samples, and falls as they expire untaken. Ranks of one training run, and trainers with
    /// different seeds, have one spec but little to share, and must not pay for copies or lose the direct path.
    std::int64_t credit = 0;
    std::uint64_t jobs_without_credit = 0;
  };

  struct Hash {
    std::size_t operator()(const SampleRef& sample) const;
  };

  const Row* find(StreamId stream, const SampleRef& sample) const;
  std::optional<std::size_t> page_with_room(std::size_t bytes);
  void expire(Member& holder, std::size_t position);

  StreamId id_;
  std::size_t page_bytes_;
  std::size_t window_;
  /// A stream's first samples stay in the pool for trainers that were started with it and attach a little later.
  std::size_t early_samples_;
  std::vector<std::shared_ptr<Page>> pages_;
  std::map<StreamId, Member> members_;
  std::unordered_multimap<SampleRef, Row, Hash> index_;
  std::uint64_t entries_made_ = 0;
};

}  // namespace rasterfeed
