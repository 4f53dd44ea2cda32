#include "launcher/schedule/backlog.h"

#include <algorithm>

namespace rasterfeed {

void Backlog::share_through(std::shared_ptr<SamplePool> pool) {
  recall_loans();
  if (pool_) pool_->leave(stream_);
  pool_ = std::move(pool);
  if (pool_) pool_->join(stream_);
}

void Backlog::add(const message::Request& request) {
  Ticket ticket = request.first;
  for (const SampleRef sample : request.samples) waiting_.push_back({ticket++, sample});
}

void Backlog::cancel(const message::Cancel& cancel) {
  recall_loans();
  for (auto* queue : {&waiting_, &suspects_}) {
    std::erase_if(*queue, [&](const Wanted& wanted) { return wanted.ticket - cancel.first < cancel.count; });
  }
}

void Backlog::hand_back(const Run& run, std::size_t answered) {
  if (answered == run.samples.size()) return;
  for (std::size_t i = answered; run.source && i < run.samples.size(); ++i)
    run.source->give_back(stream_, run.samples[i].pool_row);
  std::deque<Wanted>& queue = run.samples[0].strikes > 0 ? suspects_ : waiting_;
  const auto place = std::ranges::lower_bound(queue, run.samples[answered].ticket, {}, &Wanted::ticket);
  queue.insert(place, run.samples.begin() + answered, run.samples.end());
}

Run Backlog::take_suspect() {
  Run run{{suspects_.front()}};
  suspects_.pop_front();
  return run;
}

void Backlog::recall_loans() {
  for (auto* loans : {&awaited_, &due_}) {
    for (Loan& loan : *loans) hand_back({std::move(loan.samples), loan.parcel.lock()}, 0);
    loans->clear();
  }
  borrowed_ = 0;
}

void Backlog::check_loans() {
  for (auto loan = awaited_.begin(); loan != awaited_.end();) {
    if (const auto parcel = loan->parcel.lock(); parcel && parcel->is_being_drawn()) {
      ++loan;
    } else {
      due_.push_back(std::move(*loan));
      loan = awaited_.erase(loan);
    }
  }
}

void Backlog::borrow() {
  for (; !waiting_.empty(); waiting_.pop_front(), ++borrowed_) {
    Wanted& wanted = waiting_.front();
    const auto found = pool_->take(stream_, wanted.sample);
    if (!found) return;
    wanted.pool_row = found->row;
    std::deque<Loan>& loans = found->parcel->is_being_drawn() ? awaited_ : due_;
    if (loans.empty() || loans.back().parcel.lock() != found->parcel ||
        loans.back().samples.back().ticket + 1 != wanted.ticket) {
      loans.push_back({found->parcel, {}});
    }
    loans.back().samples.push_back(wanted);
  }
}

bool Backlog::prepare() {
  while (pool_) {
    borrow();
    if (due_.empty()) break;
    // The parcel may have expired, or its job may have ended early.
    const auto parcel = due_.front().parcel.lock();
    std::vector<Wanted>& samples = due_.front().samples;
    const auto lost =
        std::ranges::find_if(samples, [&](const Wanted& wanted) { return !parcel || !parcel->holds(wanted.pool_row); });
    if (lost == samples.end()) return true;
    borrowed_ -= samples.end() - lost;
    hand_back({{lost, samples.end()}, parcel}, 0);
    samples.erase(lost, samples.end());
    if (samples.empty()) due_.pop_front();
  }
  return !waiting_.empty();
}

Run Backlog::take(std::size_t most) {
  Run run;
  if (!due_.empty()) {
    run = {std::move(due_.front().samples), due_.front().parcel.lock()};
    due_.pop_front();
    borrowed_ -= run.samples.size();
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
