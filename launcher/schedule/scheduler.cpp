#include "launcher/schedule/scheduler.h"

#include <algorithm>

namespace rasterfeed {
namespace {

void blend(double& mean, double value) { mean = mean == 0 ? value : 0.8 * mean + 0.2 * value; }

void count(Work& work, const message::Filled& filled, bool reused) {
  (reused ? work.reused : work.drawn) += filled.count;
  if (filled.on_device != 0) work.drawn_direct += filled.count;
  work.times += filled.times;
}

}  // namespace

void Scheduler::add_stream(StreamId id, RingShape ring) {
  Stream& stream = streams_.emplace(id, Stream{Backlog(id)}).first->second;
  stream.slots.resize(ring.slots);
  stream.slot_bytes = ring.slot_bytes;
  for (auto slot = static_cast<std::uint32_t>(ring.slots); slot-- > 0;) free_slot(stream, slot);
}

void Scheduler::remove_stream(StreamId id) {
  if (streams_.contains(id)) share_through(id, nullptr);
  streams_.erase(id);
}

void Scheduler::share_through(StreamId id, std::shared_ptr<SamplePool> pool) {
  streams_.at(id).backlog.share_through(std::move(pool));
}

void Scheduler::request(StreamId id, const message::Request& request) {
  Stream& stream = streams_.at(id);
  if (request.first < stream.next_ticket) fail_system("ticket {} was asked for before", request.first);
  if (request.samples.size() > UINT64_MAX - request.first) fail_system("ticket {} is too high", request.first);
  if (stream.backlog.size() + request.samples.size() > most_waiting_samples) {
    fail_input("more than {} samples were asked for ahead; lower the prefetch depth", most_waiting_samples);
  }
  stream.next_ticket = request.first + request.samples.size();
  stream.backlog.add(request);
}

void Scheduler::cancel(StreamId id, const message::Cancel& cancel) { streams_.at(id).backlog.cancel(cancel); }

void Scheduler::release(StreamId id, std::uint32_t slot) {
  Stream& stream = streams_.at(id);
  if (slot >= stream.slots.size() || stream.slots[slot] != Slot::reading) {
    fail_system("slot {} was released by a trainer that did not hold it", slot);
  }
  free_slot(stream, slot);
}

void Scheduler::add_renderer(RendererId id, std::size_t concurrent_jobs, std::size_t job_samples) {
  renderers_.emplace(id, Renderer{concurrent_jobs, job_samples});
}

void Scheduler::remove_renderer(RendererId id, const std::string& crash, RendererId newest) {
  auto removed = renderers_.extract(id);
  if (removed.empty()) return;
  for (Job& job : removed.mapped().jobs) {
    if (job.kept) job.kept->settle(nullptr);
    const auto found = streams_.find(job.stream);
    if (found == streams_.end()) continue;
    Stream& stream = found->second;
    free_slot(stream, job.slot);
    for (Wanted& wanted : job.run.samples) {
      if (crash.empty()) break;
      ++wanted.strikes;
      wanted.not_until = newest + 1;
    }
    const bool guilty = job.run.samples[0].strikes >= most_strikes;
    if (guilty) {
      send_(job.stream,
            message::Failed{job.stream, job.run.samples[0].ticket, job.slot, ErrorKind::system,
                            fmt::format("it ended {} renderers in a row; the last {}", most_strikes, crash)});
    }
    hand_back(stream, job, guilty ? 1 : 0);
  }
}

void Scheduler::filled(RendererId id, const message::Filled& filled) {
  const Job job = take_job(id, filled.stream, filled.slot, filled.count);
  if (job.kept) job.kept->settle(filled.pooled != 0 ? &filled : nullptr);
  const bool reused = job.run.source && filled.pooled != 0;
  count(work_, filled, reused);
  const auto found = streams_.find(job.stream);
  if (found == streams_.end()) return;
  Stream& stream = found->second;
  count(stream.work, filled, reused);
  blend(stream.sample_bytes, static_cast<double>(filled.bytes) / filled.count);
  if (!reused) blend(stream.sample_ns, static_cast<double>(filled.times.total()) / filled.count);
  if (SamplePool* pool = stream.backlog.pool()) {
    if (job.run.source) pool->copied(*job.run.source, filled.count);
    pool->advance(job.stream, filled.count);
  }
  stream.slots[job.slot] = Slot::reading;
  hand_back(stream, job, filled.count);
  send_(job.stream, filled);
}

void Scheduler::failed(RendererId id, const message::Failed& failed) {
  const Job job = take_job(id, failed.stream, failed.slot, 1);
  if (job.kept) job.kept->settle(nullptr);
  const auto found = streams_.find(job.stream);
  if (found == streams_.end()) return;
  free_slot(found->second, job.slot);
  hand_back(found->second, job, 1);
  send_(job.stream, failed);
}

bool Scheduler::is_busy(RendererId id) const {
  const auto found = renderers_.find(id);
  return found != renderers_.end() && !found->second.jobs.empty();
}

bool Scheduler::holds_last_chance(RendererId id) const {
  return is_busy(id) && renderers_.at(id).jobs[0].run.samples[0].strikes + 1 >= most_strikes;
}

void Scheduler::report_on(TrainerReport& trainer) const {
  const Stream& stream = streams_.at(trainer.stream);
  trainer.work = stream.work;
  trainer.ring_bytes = stream.slots.size() * stream.slot_bytes;
  trainer.slots = stream.slots.size();
  trainer.free_slots = stream.free_slots.size();
}

bool Scheduler::Renderer::has_room() const {
  return jobs.empty() || (jobs.size() < concurrent_jobs && jobs[0].run.samples[0].strikes == 0);
}

void Scheduler::dispatch() {
  for (auto& [id, stream] : streams_) stream.backlog.check_loans();
  // Level by level, so that every renderer has one job before any has two.
  for (std::size_t level = 0, deepest = 1; level < deepest; ++level) {
    for (auto& [id, renderer] : renderers_) {
      deepest = std::max(deepest, renderer.concurrent_jobs);
      if (renderer.jobs.size() == level && renderer.has_room()) assign(id, renderer);
    }
  }
}

void Scheduler::assign(RendererId id, Renderer& renderer) {
  auto chosen = streams_.end();
  for (auto entry = streams_.begin(); entry != streams_.end(); ++entry) {
    Stream& stream = entry->second;
    if (stream.free_slots.empty() || (chosen != streams_.end() && chosen->second.served_ns <= stream.served_ns))
      continue;
    if (stream.backlog.has_suspect_for(id) || stream.backlog.prepare()) chosen = entry;
  }
  if (chosen == streams_.end()) return;
  auto& [stream_id, stream] = *chosen;
  if (!stream.backlog.has_suspect_for(id)) return start(id, stream_id, stream.backlog.take(job_size(stream, renderer)));
  // A suspect is drawn alone, so that a crash convicts no other sample. Until then the renderer gets nothing, or other
  // streams could keep it busy for ever.
  if (renderer.jobs.empty()) start(id, stream_id, stream.backlog.take_suspect());
}

void Scheduler::start(RendererId id, StreamId stream_id, Run run) {
  constexpr double least_sample_ns = 1000;
  constexpr double copies_a_drawing = 16;
  Stream& stream = streams_.at(stream_id);
  Job job{stream_id, stream.free_slots.back(), std::move(run)};
  message::Job order{stream_id, job.run.samples[0].ticket, job.slot, {}};
  for (const Wanted& wanted : job.run.samples) {
    order.samples.push_back(wanted.sample);
    if (job.run.source) order.pool_rows.push_back(wanted.pool_row);
  }
  if (SamplePool* pool = stream.backlog.pool(); pool != nullptr && !job.run.source) {
    job.kept = pool->keep(stream_id, order.samples, stream.slot_bytes, stream.drawing);
  }
  if (const auto& parcel = job.kept ? job.kept : job.run.source) order.place = parcel->place();

  const double sample_ns = std::max(stream.sample_ns, least_sample_ns) / (job.run.source ? copies_a_drawing : 1);
  fair_ns_ = std::max(fair_ns_, stream.served_ns);
  stream.served_ns = fair_ns_ + static_cast<std::uint64_t>(sample_ns * static_cast<double>(order.samples.size()));
  stream.free_slots.pop_back();
  stream.slots[job.slot] = Slot::filling;
  stream.drawing += order.samples.size();
  renderers_.at(id).jobs.push_back(std::move(job));
  send_(id, order);
}

std::size_t Scheduler::job_size(const Stream& stream, const Renderer& renderer) const {
  // Small enough that one batch keeps every renderer at work, and that a slot seldom overflows. No smaller, because
  // each job on the trainer's GPU interrupts the trainer.
  const std::size_t share = (stream.backlog.size() + stream.drawing + renderers_.size() - 1) / renderers_.size();
  const double fitting =
      stream.sample_bytes > 0 ? 0.85 * static_cast<double>(stream.slot_bytes) / stream.sample_bytes : 1e9;
  return std::max<std::size_t>(std::min({share, renderer.job_samples, static_cast<std::size_t>(fitting)}), 1);
}

Scheduler::Job Scheduler::take_job(RendererId id, StreamId stream, std::uint32_t slot, std::size_t answered) {
  std::vector<Job>& jobs = renderers_.at(id).jobs;
  const auto found =
      std::ranges::find_if(jobs, [&](const Job& job) { return job.stream == stream && job.slot == slot; });
  if (found == jobs.end() || answered == 0 || answered > found->run.samples.size()) {
    fail_system("a renderer answered a job that it did not have");
  }
  Job job = std::move(*found);
  jobs.erase(found);
  return job;
}

void Scheduler::hand_back(Stream& stream, const Job& job, std::size_t answered) {
  stream.drawing -= job.run.samples.size();
  stream.backlog.hand_back(job.run, answered);
}

void Scheduler::free_slot(Stream& stream, std::uint32_t slot) {
  stream.slots[slot] = Slot::free;
  stream.free_slots.push_back(slot);
}

}  // namespace rasterfeed
