#include "launcher/scheduler.h"

#include <algorithm>

namespace rasterfeed {

void Scheduler::add_stream(StreamId id, RingShape ring) {
  Stream& stream = streams_[id];
  stream.slots.resize(ring.slots);
  stream.slot_bytes = ring.slot_bytes;
  for (auto slot = static_cast<std::uint32_t>(ring.slots); slot-- > 0;) free_slot(stream, slot);
}

void Scheduler::request(StreamId id, const message::Request& request) {
  Stream& stream = streams_.at(id);
  if (request.first < stream.next_ticket) fail_system("ticket {} was asked for before", request.first);
  if (stream.waiting.size() + request.samples.size() > most_waiting_samples) {
    fail_input("more than {} samples were asked for ahead; lower the prefetch depth", most_waiting_samples);
  }
  stream.next_ticket = request.first;
  for (const SampleRef sample : request.samples) stream.waiting.push_back({stream.next_ticket++, sample});
}

void Scheduler::cancel(StreamId id, const message::Cancel& cancel) {
  Stream& stream = streams_.at(id);
  for (auto* queue : {&stream.waiting, &stream.suspects}) {
    std::erase_if(*queue, [&](const Wanted& wanted) { return wanted.ticket - cancel.first < cancel.count; });
  }
}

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
    const auto found = streams_.find(job.stream);
    if (found == streams_.end()) continue;
    Stream& stream = found->second;
    free_slot(stream, job.slot);
    for (Wanted& wanted : job.samples) {
      if (crash.empty()) break;
      ++wanted.strikes;
      wanted.not_until = newest + 1;
    }
    const bool guilty = job.samples[0].strikes >= most_strikes;
    if (guilty) {
      send_(job.stream,
            message::Failed{job.stream, job.samples[0].ticket, job.slot, ErrorKind::system,
                            fmt::format("it ended {} renderers in a row; the last {}", most_strikes, crash)});
    }
    hand_back(stream, job, guilty ? 1 : 0);
  }
}

void Scheduler::filled(RendererId id, const message::Filled& filled) {
  const Job job = take_job(id, filled.stream, filled.slot, filled.count);
  const auto found = streams_.find(job.stream);
  if (found == streams_.end()) return;
  Stream& stream = found->second;
  const double bytes = static_cast<double>(filled.bytes) / filled.count;
  stream.sample_bytes = stream.sample_bytes == 0 ? bytes : 0.8 * stream.sample_bytes + 0.2 * bytes;
  stream.slots[job.slot] = Slot::reading;
  hand_back(stream, job, filled.count);
  send_(job.stream, filled);
}

void Scheduler::failed(RendererId id, const message::Failed& failed) {
  const Job job = take_job(id, failed.stream, failed.slot, 1);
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

bool Scheduler::Renderer::has_room() const {
  return jobs.empty() || (jobs.size() < concurrent_jobs && jobs[0].samples[0].strikes == 0);
}

void Scheduler::dispatch() {
  // Level by level, so that every renderer has one job before any has two.
  for (std::size_t level = 0, deepest = 1; level < deepest; ++level) {
    for (auto& [id, renderer] : renderers_) {
      deepest = std::max(deepest, renderer.concurrent_jobs);
      if (renderer.jobs.size() == level && renderer.has_room()) assign(id, renderer);
    }
  }
}

void Scheduler::assign(RendererId id, Renderer& renderer) {
  auto next = streams_.upper_bound(last_served_);
  for (std::size_t tried = 0; tried < streams_.size(); ++tried, ++next) {
    if (next == streams_.end()) next = streams_.begin();
    auto& [stream_id, stream] = *next;
    // A suspect is drawn alone, so that a crash convicts no other sample.
    const bool suspect = !stream.suspects.empty() && id >= stream.suspects.front().not_until;
    std::deque<Wanted>& queue = suspect ? stream.suspects : stream.waiting;
    if (stream.free_slots.empty() || queue.empty() || (suspect && !renderer.jobs.empty())) continue;

    Job job{stream_id, stream.free_slots.back(), {}};
    message::Job order{stream_id, queue.front().ticket, job.slot, {}};
    const std::size_t size = suspect ? 1 : job_size(stream, renderer);
    while (job.samples.size() < size && !queue.empty() && queue.front().ticket == order.first + job.samples.size()) {
      job.samples.push_back(queue.front());
      order.samples.push_back(queue.front().sample);
      queue.pop_front();
    }
    stream.free_slots.pop_back();
    stream.slots[job.slot] = Slot::filling;
    stream.drawing += job.samples.size();
    renderer.jobs.push_back(std::move(job));
    last_served_ = stream_id;
    send_(id, order);
    return;
  }
}

std::size_t Scheduler::job_size(const Stream& stream, const Renderer& renderer) const {
  // Small enough that a few batches keep every renderer at work, and that a slot seldom overflows.
  const std::size_t lanes = renderers_.size() * renderer.concurrent_jobs;
  const std::size_t share = (stream.waiting.size() + stream.drawing + lanes - 1) / lanes;
  const double fitting =
      stream.sample_bytes > 0 ? 0.85 * static_cast<double>(stream.slot_bytes) / stream.sample_bytes : 1e9;
  return std::max<std::size_t>(std::min({share, renderer.job_samples, static_cast<std::size_t>(fitting)}), 1);
}

Scheduler::Job Scheduler::take_job(RendererId id, StreamId stream, std::uint32_t slot, std::size_t answered) {
  std::vector<Job>& jobs = renderers_.at(id).jobs;
  const auto found =
      std::ranges::find_if(jobs, [&](const Job& job) { return job.stream == stream && job.slot == slot; });
  if (found == jobs.end() || answered == 0 || answered > found->samples.size()) {
    fail_system("a renderer answered a job that it did not have");
  }
  Job job = std::move(*found);
  jobs.erase(found);
  return job;
}

void Scheduler::hand_back(Stream& stream, const Job& job, std::size_t answered) {
  stream.drawing -= job.samples.size();
  if (answered == job.samples.size()) return;
  std::deque<Wanted>& queue = job.samples[0].strikes > 0 ? stream.suspects : stream.waiting;
  const auto place = std::ranges::lower_bound(queue, job.samples[answered].ticket, {}, &Wanted::ticket);
  queue.insert(place, job.samples.begin() + answered, job.samples.end());
}

void Scheduler::free_slot(Stream& stream, std::uint32_t slot) {
  stream.slots[slot] = Slot::free;
  stream.free_slots.push_back(slot);
}

}  // namespace rasterfeed
