#include "launcher/schedule/scheduler.h"

#include <algorithm>

namespace rasterfeed {
namespace {

constexpr double shared_job_ns = 100e6;  // How long a job should take at most, among several streams.
constexpr double costly_sample_ns = shared_job_ns / 2;
constexpr std::size_t new_stream_job_samples = 4;  // While a stream's cost per sample is unknown.

void blend(double& mean, double value) { mean = mean == 0 ? value : 0.8 * mean + 0.2 * value; }

void count(Work& work, const message::Filled& filled, bool reused) {
  (reused ? work.reused : work.drawn) += filled.count;
  if (filled.on_device != 0) work.drawn_direct += filled.count;
  work.drawn_by_cuda += filled.as_shapes;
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

void Scheduler::add_renderer(RendererId id, std::size_t concurrent_jobs, std::size_t job_samples,
                             std::size_t jobs_a_share) {
  renderers_.emplace(id, Renderer{concurrent_jobs, job_samples, jobs_a_share});
}

void Scheduler::retire_renderer(RendererId id) {
  if (const auto found = renderers_.find(id); found != renderers_.end()) found->second.retired = true;
}

void Scheduler::remove_renderer(RendererId id, const std::optional<std::string>& crash, RendererId newest) {
  auto removed = renderers_.extract(id);
  if (removed.empty()) return;
  for (Job& job : removed.mapped().jobs) {
    if (job.pool_entry) job.pool_entry->finish(nullptr);
    const auto found = streams_.find(job.stream);
    if (found == streams_.end()) continue;
    Stream& stream = found->second;
    free_slot(stream, job.slot);
    for (WantedSample& wanted : job.run.samples) {
      if (!crash) break;
      ++wanted.crashes;
      wanted.first_renderer = newest + 1;
    }
    const bool fails = job.run.samples[0].crashes >= most_crashes;
    if (fails) {
      send_(job.stream, message::Failed{job.stream, job.run.samples[0].ticket, job.slot, ErrorKind::system,
                                        fmt::format("it ended {} renderers in a row; the last {}", most_crashes,
                                                    crash.value_or(""))});
    }
    hand_back(stream, job, fails ? 1 : 0);
  }
}

void Scheduler::filled(RendererId id, const message::Filled& filled) {
  const Job job = take_job(id, filled.stream, filled.slot, filled.count);
  if (job.pool_entry) job.pool_entry->finish(filled.pooled != 0 ? &filled : nullptr);
  const bool reused = job.run.source && filled.pooled != 0;
  count(work_, filled, reused);
  const auto found = streams_.find(job.stream);
  if (found == streams_.end()) return;
  Stream& stream = found->second;
  count(stream.work, filled, reused);
  stream.served_ns = stream.served_ns - job.expected_ns + filled.times.total();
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
  if (job.pool_entry) job.pool_entry->finish(nullptr);
  const auto found = streams_.find(job.stream);
  if (found == streams_.end()) return;
  free_slot(found->second, job.slot);
  hand_back(found->second, job, 1);
  send_(job.stream, failed);
}

std::optional<JobId> Scheduler::oldest_job(RendererId id) const {
  const auto found = renderers_.find(id);
  if (found == renderers_.end() || found->second.jobs.empty()) return std::nullopt;
  return found->second.jobs[0].id;
}

bool Scheduler::holds_last_try(RendererId id) const {
  return oldest_job(id) && renderers_.at(id).jobs[0].run.samples[0].crashes + 1 >= most_crashes;
}

std::set<StreamId> Scheduler::streams_served_by(RendererId id) const {
  std::set<StreamId> served;
  if (!renderers_.contains(id)) return served;
  for (const Job& job : renderers_.at(id).jobs) {
    if (streams_.contains(job.stream)) served.insert(job.stream);
  }
  return served;
}

void Scheduler::report_on(TrainerReport& trainer) const {
  const Stream& stream = streams_.at(trainer.stream);
  trainer.work = stream.work;
  trainer.ring_bytes = stream.slots.size() * stream.slot_bytes;
  trainer.slots = stream.slots.size();
  trainer.free_slots = stream.free_slots.size();
}

bool Scheduler::Renderer::has_room() const {
  return !retired && (jobs.empty() || (jobs.size() < concurrent_jobs && jobs[0].run.samples[0].crashes == 0));
}

bool Scheduler::Stream::is_costly() const { return is_new() || sample_ns > costly_sample_ns; }

void Scheduler::dispatch() {
  for (auto& [id, stream] : streams_) stream.backlog.update_copies();
  const auto is_costly = [](const auto& entry) { return entry.second.is_costly(); };
  costs_are_mixed_ = std::ranges::any_of(streams_, is_costly) && !std::ranges::all_of(streams_, is_costly);
  // Jobs are assigned in rounds, so that every renderer has one before any has two.
  for (std::size_t level = 0, deepest = 1; level < deepest; ++level) {
    for (auto& [id, renderer] : renderers_) {
      deepest = std::max(deepest, renderer.concurrent_jobs);
      if (renderer.jobs.size() == level && renderer.has_room()) assign(id, renderer);
    }
  }
}

bool Scheduler::holds_costly_job(const Renderer& renderer) const {
  return std::ranges::any_of(renderer.jobs, [this](const Job& job) {
    const auto found = streams_.find(job.stream);
    return found != streams_.end() && found->second.is_costly();
  });
}

bool Scheduler::may_take_costly_job(const Renderer& renderer) const {
  const std::size_t kept_free = renderers_.size() > 1 ? std::max<std::size_t>(renderers_.size() / 4, 1) : 0;
  const std::size_t taken =
      std::ranges::count_if(renderers_, [this](const auto& entry) { return holds_costly_job(entry.second); });
  return !holds_costly_job(renderer) && taken + kept_free < renderers_.size();
}

void Scheduler::assign(RendererId id, Renderer& renderer) {
  // No job should queue behind a costly one, if another renderer can take it sooner.
  if (costs_are_mixed_ && renderers_.size() > 1 && holds_costly_job(renderer)) return;
  const bool only_cheap = costs_are_mixed_ && !may_take_costly_job(renderer);
  auto chosen = streams_.end();
  for (auto entry = streams_.begin(); entry != streams_.end(); ++entry) {
    Stream& stream = entry->second;
    if (stream.free_slots.empty() || (chosen != streams_.end() && chosen->second.served_ns <= stream.served_ns))
      continue;
    // Few renderers may draw a suspect, so it is not held back further.
    const bool has_suspect = stream.backlog.has_suspect_for(id);
    if (only_cheap && stream.is_costly() && !has_suspect) continue;
    if (has_suspect || stream.backlog.prepare()) chosen = entry;
  }
  if (chosen == streams_.end()) return;
  auto& [stream_id, stream] = *chosen;
  if (!stream.backlog.has_suspect_for(id)) return start(id, stream_id, stream.backlog.take(job_size(stream, renderer)));
  // A suspect is drawn alone, so that a crash is blamed on no other sample. The renderer gets no other job until it is
  // idle, or other streams could keep it busy for ever.
  if (renderer.jobs.empty()) start(id, stream_id, stream.backlog.take_suspect());
}

void Scheduler::start(RendererId id, StreamId stream_id, Run run) {
  constexpr double least_sample_ns = 1000;
  constexpr double copies_a_drawing = 16;
  Stream& stream = streams_.at(stream_id);
  Job job{stream_id, stream.free_slots.back(), std::move(run), ++newest_job_};
  message::Job order{stream_id, job.run.samples[0].ticket, job.slot, {}};
  for (const WantedSample& wanted : job.run.samples) {
    order.samples.push_back(wanted.sample);
    if (job.run.source) order.pool_rows.push_back(wanted.pool_row);
  }
  if (SamplePool* pool = stream.backlog.pool(); pool != nullptr && !job.run.source) {
    job.pool_entry = pool->keep(stream_id, order.samples, stream.slot_bytes, stream.drawing);
  }
  if (const auto& entry = job.pool_entry ? job.pool_entry : job.run.source) order.place = entry->place();

  const double sample_ns = std::max(stream.sample_ns, least_sample_ns) / (job.run.source ? copies_a_drawing : 1);
  fair_ns_ = std::max(fair_ns_, stream.served_ns);
  job.expected_ns = static_cast<std::uint64_t>(sample_ns * static_cast<double>(order.samples.size()));
  stream.served_ns = fair_ns_ + job.expected_ns;
  stream.free_slots.pop_back();
  stream.slots[job.slot] = Slot::filling;
  stream.drawing += order.samples.size();
  renderers_.at(id).jobs.push_back(std::move(job));
  send_(id, order);
}

std::size_t Scheduler::job_size(const Stream& stream, const Renderer& renderer) const {
  // A job is small enough that one batch keeps every renderer at work, and that a slot seldom overflows. It is no
  // smaller, because each job on the trainer's GPU interrupts the trainer.
  const std::size_t jobs = renderers_.size() * renderer.jobs_a_share;
  const std::size_t share = (stream.backlog.size() + stream.drawing + jobs - 1) / jobs;
  const double fitting =
      stream.sample_bytes > 0 ? 0.85 * static_cast<double>(stream.slot_bytes) / stream.sample_bytes : 1e9;
  std::size_t size = std::min({share, renderer.job_samples, static_cast<std::size_t>(fitting)});
  if (streams_.size() > 1 && stream.sample_ns > 0)
    size = std::min(size, static_cast<std::size_t>(shared_job_ns / stream.sample_ns));
  if (costs_are_mixed_ && stream.is_new()) size = std::min(size, new_stream_job_samples);
  return std::max<std::size_t>(size, 1);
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
