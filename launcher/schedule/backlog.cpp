#include "launcher/schedule/backlog.h"

#include <algorithm>

namespace rasterfeed {

void Backlog::share_through(std::shared_ptr<SamplePool> pool) {
  cancel_copies();
  if (pool_) pool_->leave(stream_);
  pool_ = std::move(pool);
  if (pool_) pool_->join(stream_);
}

void Backlog::add(const message::Request& request) {
  Ticket ticket = request.first;
  for (const SampleRef& sample : request.samples) waiting_.push_back({ticket++, sample});
}

void Backlog::cancel(const message::Cancel& cancel) {
  cancel_copies();
  for (auto* queue : {&waiting_, &suspects_}) {
    std::erase_if(*queue, [&](const WantedSample& wanted) { return wanted.ticket - cancel.first < cancel.count; });
  }
}

void Backlog::hand_back(const Run& run, std::size_t answered) {
  if (answered == run.samples.size()) return;
  for (std::size_t i = answered; run.source && i < run.samples.size(); ++i)
    run.source->give_back(stream_, run.samples[i].pool_row);
  std::deque<WantedSample>& queue = run.samples[0].crashes > 0 ? suspects_ : waiting_;
  const auto place = std::ranges::lower_bound(queue, run.samples[answered].ticket, {}, &WantedSample::ticket);
  queue.insert(place, run.samples.begin() + answered, run.samples.end());
}

Run Backlog::take_suspect() {
  Run run{{suspects_.front()}};
  suspects_.pop_front();
  return run;
}

void Backlog::cancel_copies() {
  for (auto* copies : {&waiting_copies_, &ready_copies_}) {
    for (PendingCopy& copy : *copies) hand_back({std::move(copy.samples), copy.entry.lock()}, 0);
    copies->clear();
  }
  samples_to_copy_ = 0;
}

void Backlog::update_copies() {
  for (auto copy = waiting_copies_.begin(); copy != waiting_copies_.end();) {
    if (const auto entry = copy->entry.lock(); entry && entry->is_being_drawn()) {
      ++copy;
    } else {
      ready_copies_.push_back(std::move(*copy));
      copy = waiting_copies_.erase(copy);
    }
  }
}

void Backlog::plan_copies() {
  while (!waiting_.empty()) {
    WantedSample& wanted = waiting_.front();
    const auto found = pool_->take(stream_, wanted.sample);
    if (!found) return;
    wanted.pool_row = found->row;
    std::deque<PendingCopy>& copies = found->entry->is_being_drawn() ? waiting_copies_ : ready_copies_;
    if (copies.empty() || copies.back().entry.lock() != found->entry ||
        copies.back().samples.back().ticket + 1 != wanted.ticket) {
      copies.push_back({found->entry, {}});
    }
    copies.back().samples.push_back(wanted);
    waiting_.pop_front();
    ++samples_to_copy_;
  }
}

bool Backlog::prepare() {
  while (pool_) {
    plan_copies();
    if (ready_copies_.empty()) break;
    // The entry may have expired, or its job may have ended early.
    const auto entry = ready_copies_.front().entry.lock();
    std::vector<WantedSample>& samples = ready_copies_.front().samples;
    const auto lost = std::ranges::find_if(
        samples, [&](const WantedSample& wanted) { return !entry || !entry->holds(wanted.pool_row); });
    if (lost == samples.end()) return true;
    samples_to_copy_ -= samples.end() - lost;
    hand_back({{lost, samples.end()}, entry}, 0);
    samples.erase(lost, samples.end());
    if (samples.empty()) ready_copies_.pop_front();
  }
  return !waiting_.empty();
}

Run Backlog::take(std::size_t most) {
  Run run;
  if (!ready_copies_.empty()) {
    run = {std::move(ready_copies_.front().samples), ready_copies_.front().entry.lock()};
    ready_copies_.pop_front();
    samples_to_copy_ -= run.samples.size();
    return run;
  }
  do {
    run.samples.push_back(waiting_.front());
    waiting_.pop_front();
  } while (run.samples.size() < most && !waiting_.empty() && waiting_.front().ticket == run.samples.back().ticket + 1 &&
           !(pool_ && pool_->offers(stream_, waiting_.front().sample)));
  return run;
}

}  // namespace rasterfeed
