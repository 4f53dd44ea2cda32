#pragma once

#include <functional>
#include <map>
#include <set>

#include "launcher/schedule/backlog.h"

namespace rasterfeed {

/// Later jobs have higher numbers.
using JobId = std::uint64_t;

/// Decides who fills which slot with what. It is the only place that knows a slot's state, and it does no I/O.
///
/// A slot is free, or being filled by a renderer, or being read by its trainer, and goes round in that order. A *job*
/// gives one renderer a free slot and a run of samples from that stream's backlog. The renderer answers for the first
/// few, and the rest go back to the backlog. A slow trainer has no free slots, and so holds only its own jobs back.
///
/// Streams that want more than they get have equal shares of the renderers' time: the next job goes to the one that has
/// had the least. A job cannot be interrupted, so among several streams it is sized to take about a tenth of a second.
/// A stream is *costly* if one sample takes nearly that long. While others are cheap, it leaves them some renderers.
///
/// A call that breaks the protocol throws and changes nothing.
class Scheduler {
 public:
  using Send = std::function<void(std::uint64_t peer, const Message&)>;
  static constexpr int most_crashes = 3;
  static constexpr std::size_t most_waiting_samples = 1 << 22;

  explicit Scheduler(Send send) : send_(std::move(send)) {}

  void add_stream(StreamId id, RingShape ring);
  void remove_stream(StreamId id);
  /// With a null pool the stream shares nothing.
  void share_through(StreamId id, std::shared_ptr<SamplePool> pool);
  void request(StreamId id, const message::Request& request);
  void cancel(StreamId id, const message::Cancel& cancel);
  void release(StreamId id, std::uint32_t slot);

  void add_renderer(RendererId id, std::size_t concurrent_jobs, std::size_t job_samples, std::size_t jobs_a_share = 1);
  /// The renderer gets no more jobs, but keeps those that it has.
  void retire_renderer(RendererId id);
  /// Call it only after the process has ended, since its slots are used again. With a `crash`, which says how it ended,
  /// the samples that it held become suspects, for renderers after `newest` to draw.
  void remove_renderer(RendererId id, const std::optional<std::string>& crash, RendererId newest);
  void filled(RendererId id, const message::Filled& filled);
  void failed(RendererId id, const message::Failed& failed);
  /// Returns nullopt if the renderer is idle or unknown.
  std::optional<JobId> oldest_job(RendererId id) const;
  /// Whether a crash of this renderer would make a sample fail for good.
  bool holds_last_try(RendererId id) const;
  /// The open streams in whose rings this renderer holds a slot.
  std::set<StreamId> streams_served_by(RendererId id) const;

  /// Hands out jobs while there are samples, free slots and renderers with room.
  void dispatch();

  std::size_t streams() const { return streams_.size(); }
  const Work& work() const { return work_; }
  /// Fills in the work and the ring.
  void report_on(TrainerReport& trainer) const;

 private:
  enum class Slot { free, filling, reading };

  struct Stream {
    Backlog backlog;
    std::vector<Slot> slots = {};
    std::vector<std::uint32_t> free_slots = {};  ///< The last is the warmest in the caches.
    std::size_t slot_bytes = 0;
    double sample_bytes = 0;  ///< This and the next are moving averages.
    double sample_ns = 0;
    std::uint64_t served_ns = 0;  ///< The renderer time that the stream has used, on the scale of `fair_ns_`.
    std::size_t drawing = 0;      ///< How many of the stream's samples are in jobs.
    Ticket next_ticket = 0;
    Work work = {};

    bool is_new() const { return work.drawn + work.reused == 0; }
    /// A new stream counts as costly until its first answer.
    bool is_costly() const;
  };

  struct Job {
    StreamId stream;
    std::uint32_t slot;
    Run run;
    JobId id;
    std::uint64_t expected_ns = 0;  ///< The time that the stream was charged in advance for this job.
    std::shared_ptr<SamplePool::Entry> pool_entry = nullptr;  ///< Where its slot is copied to for other streams.
  };

  struct Renderer {
    std::size_t concurrent_jobs;
    std::size_t job_samples;
    std::size_t jobs_a_share;
    std::vector<Job> jobs = {};  ///< The oldest is first.
    bool retired = false;

    bool has_room() const;
  };

  void assign(RendererId id, Renderer& renderer);
  bool holds_costly_job(const Renderer& renderer) const;
  bool may_take_costly_job(const Renderer& renderer) const;
  void start(RendererId id, StreamId stream_id, Run run);
  std::size_t job_size(const Stream& stream, const Renderer& renderer) const;
  Job take_job(RendererId id, StreamId stream, std::uint32_t slot, std::size_t answered);
  static void hand_back(Stream& stream, const Job& job, std::size_t answered);
  static void free_slot(Stream& stream, std::uint32_t slot);

  Send send_;
  std::map<StreamId, Stream> streams_;
  std::map<RendererId, Renderer> renderers_;
  std::uint64_t fair_ns_ = 0;     ///< A new or idle stream starts from here, so it cannot save up time.
  bool costs_are_mixed_ = false;  ///< Some streams are costly and some are not, as of the latest dispatch().
  JobId newest_job_ = 0;
  Work work_;
};

}  // namespace rasterfeed
