#pragma once

#include <functional>
#include <map>

#include "launcher/schedule/backlog.h"

namespace rasterfeed {

/// Decides who fills which slot with what. It is the only place that knows a slot's state, and it does no I/O.
/// A call that breaks the protocol throws and changes nothing.
class Scheduler {
 public:
  using Send = std::function<void(std::uint64_t peer, const Message&)>;
  static constexpr int most_strikes = 3;
  static constexpr std::size_t most_waiting_samples = 1 << 22;

  explicit Scheduler(Send send) : send_(std::move(send)) {}

  void add_stream(StreamId id, RingShape ring);
  void remove_stream(StreamId id);
  /// Null: the stream shares nothing.
  void share_through(StreamId id, std::shared_ptr<SamplePool> pool);
  void request(StreamId id, const message::Request& request);
  void cancel(StreamId id, const message::Cancel& cancel);
  void release(StreamId id, std::uint32_t slot);

  void add_renderer(RendererId id, std::size_t concurrent_jobs, std::size_t job_samples);
  /// Only after the process has ended, since its slots are used again. With a `crash`, which says how it ended, the
  /// samples that it held become suspects.
  void remove_renderer(RendererId id, const std::string& crash, RendererId newest);
  void filled(RendererId id, const message::Filled& filled);
  void failed(RendererId id, const message::Failed& failed);
  bool is_busy(RendererId id) const;
  /// Whether its crash would fail a sample.
  bool holds_last_chance(RendererId id) const;

  /// Hands out jobs while there are samples, free slots and renderers with room. A slow trainer has no free slots.
  /// Streams that want more than they get have equal shares of the renderers' time.
  void dispatch();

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
    double sample_bytes = 0;  ///< A moving mean, as is the next.
    double sample_ns = 0;
    std::uint64_t served_ns = 0;  ///< Renderers' time, on the scale of `fair_ns_`.
    std::size_t drawing = 0;
    Ticket next_ticket = 0;
    Work work = {};
  };

  struct Job {
    StreamId stream;
    std::uint32_t slot;
    Run run;
    std::shared_ptr<SamplePool::Parcel> kept = nullptr;
  };

  struct Renderer {
    std::size_t concurrent_jobs;
    std::size_t job_samples;
    std::vector<Job> jobs = {};

    bool has_room() const;
  };

  void assign(RendererId id, Renderer& renderer);
  void start(RendererId id, StreamId stream_id, Run run);
  std::size_t job_size(const Stream& stream, const Renderer& renderer) const;
  Job take_job(RendererId id, StreamId stream, std::uint32_t slot, std::size_t answered);
  static void hand_back(Stream& stream, const Job& job, std::size_t answered);
  static void free_slot(Stream& stream, std::uint32_t slot);

  Send send_;
  std::map<StreamId, Stream> streams_;
  std::map<RendererId, Renderer> renderers_;
  std::uint64_t fair_ns_ = 0;  ///< A stream that was idle or is new starts from here, and so has saved up nothing.
  Work work_;
};

}  // namespace rasterfeed
