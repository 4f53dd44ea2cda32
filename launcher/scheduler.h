#pragma once

#include <deque>
#include <functional>
#include <map>

#include "common/feed/messages.h"

namespace rasterfeed {

/// Later renderers have higher numbers.
using RendererId = std::uint64_t;

/// Decides who fills which slot with what. It is the only place that knows a slot's state, and it does no I/O.
/// A call that breaks the protocol throws and changes nothing.
class Scheduler {
 public:
  using Send = std::function<void(std::uint64_t peer, const Message&)>;
  static constexpr int most_strikes = 3;
  static constexpr std::size_t most_waiting_samples = 1 << 22;

  explicit Scheduler(Send send) : send_(std::move(send)) {}

  void add_stream(StreamId id, RingShape ring);
  void remove_stream(StreamId id) { streams_.erase(id); }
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

  /// Hands out jobs while there are samples, free slots and renderers with room. A slow trainer has no free slots.
  void dispatch();

 private:
  enum class Slot { free, filling, reading };

  struct Wanted {
    Ticket ticket;
    SampleRef sample;
    int strikes = 0;
    RendererId not_until = 0;  ///< A suspect waits for a newer renderer: an older one may be dying of the same cause.
  };

  struct Stream {
    std::vector<Slot> slots;
    std::vector<std::uint32_t> free_slots;  ///< The last is the warmest in the caches.
    std::size_t slot_bytes = 0;
    double sample_bytes = 0;  ///< A moving mean.
    std::deque<Wanted> waiting;
    std::deque<Wanted> suspects;
    std::size_t drawing = 0;
    Ticket next_ticket = 0;
  };

  struct Job {
    StreamId stream;
    std::uint32_t slot;
    std::vector<Wanted> samples;
  };

  struct Renderer {
    std::size_t concurrent_jobs;
    std::size_t job_samples;
    std::vector<Job> jobs = {};

    bool has_room() const;
  };

  void assign(RendererId id, Renderer& renderer);
  std::size_t job_size(const Stream& stream, const Renderer& renderer) const;
  Job take_job(RendererId id, StreamId stream, std::uint32_t slot, std::size_t answered);
  static void hand_back(Stream& stream, const Job& job, std::size_t answered);
  static void free_slot(Stream& stream, std::uint32_t slot);

  Send send_;
  std::map<StreamId, Stream> streams_;
  std::map<RendererId, Renderer> renderers_;
  StreamId last_served_ = 0;
};

}  // namespace rasterfeed
