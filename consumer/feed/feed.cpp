#include "consumer/feed/feed.h"

#include "common/base/log.h"
#include "common/trace/trace.h"

namespace rasterfeed {
namespace {

using namespace std::chrono_literals;

constexpr int most_fruitless_starts = 10;
constexpr auto attach_pause = 100ms;
constexpr int tries_to_find = 30;  // A launcher that was started together with the trainer.

bool is_ready(const PendingBatch& pending) { return pending.missing == 0 && !pending.error && !pending.dropped; }

}  // namespace

Feed::Feed(LinkOptions options, std::unique_ptr<Assembler> assembler, StoreWatch stores)
    : options_(std::move(options)),
      assembler_(std::move(assembler)),
      stores_(std::move(stores)),
      meter_({.drain_threads = std::uint64_t(assembler_->drain_threads()), .gpu = assembler_->gpu()}),
      drains_(assembler_->drain_threads()),
      thread_(background_thread([this] { run(); })) {}

Feed::~Feed() {
  stopping_ = true;
  commands_.post({});
  thread_.join();
}

void Feed::submit(const std::shared_ptr<PendingBatch>& pending) {
  assembler_->reserve(*pending);
  pending->missing = pending->unanswered = pending->samples.size();
  pending->answered.assign(pending->samples.size(), false);
  commands_.post(Submit{pending});
}

void Feed::cancel(const std::shared_ptr<PendingBatch>& pending) {
  commands_.post(Cancel{pending});
  const std::lock_guard lock(mutex_);
  if (is_ready(*pending)) meter_[&TrainerGauges::ready_samples] -= pending->samples.size();
  pending->dropped = true;
}

void Feed::wait(const std::shared_ptr<PendingBatch>& pending, const std::function<void()>& while_waiting) {
  const trace::Span span("rasterfeed wait");
  const Meter::Wait waiting(meter_);
  std::unique_lock lock(mutex_);
  while (!arrived_.wait_for(lock, 100ms, [&] { return pending->missing == 0 || failure_; })) {
    lock.unlock();
    if (while_waiting) while_waiting();
    lock.lock();
  }
  if (pending->missing != 0) throw Error(*failure_);
}

Batch Feed::finish(PendingBatch& pending) {
  const trace::Span span("rasterfeed finish", pending.first, pending.samples.size());
  assembler_->finish(pending);
  meter_[&TrainerGauges::finish_ns] += span.elapsed_ns();
  meter_[&TrainerGauges::samples] += pending.samples.size();
  meter_[&TrainerGauges::ready_samples] -= pending.samples.size();
  return std::move(pending.batch);
}

void Feed::run() try {
  const bool own = options_.launcher.empty();
  while (!stopping_) {
    try {
      LauncherLink link(options_, *assembler_, stopping_);
      link.show_gauges(meter_.fd());
      meter_[&TrainerGauges::pinned] = link.rings()->pinning ? 1 : 0;
      meter_.attached(link.folder(), link.stream(), !own);
      if (!own) fruitless_links_ = 0;
      was_linked_ = true;
      serve(link);
    } catch (const LauncherLost& lost) {
      if (stopping_) return;
      const int timeout_s = options_.launch.job_timeout_s;
      if (++fruitless_links_ == 1) trace::mark("the launcher " + lost.how);
      if (own) {
        if (fruitless_links_ == most_fruitless_starts)
          fail_system("the launcher {}, {} times in a row", lost.how, fruitless_links_);
        log::warn("the launcher {}; starting another", lost.how);
        continue;
      }
      const std::string folder = options_.launcher.string();
      const bool mute = lost.how.starts_with("gave no answer");
      if (mute || fruitless_links_ > (was_linked_ ? std::chrono::seconds(timeout_s) / attach_pause : tries_to_find)) {
        fail_system("{}: the launcher {}; start `rasterfeed serve --launcher` with this folder", folder, lost.how);
      }
      if (was_linked_ && fruitless_links_ == 1)
        log::warn("the launcher at {} {}; waiting {} s for its return", folder, lost.how, timeout_s);
      std::this_thread::sleep_for(attach_pause);
    }
  }
} catch (...) {
  fail_for_good(current_error());
}

void Feed::serve(LauncherLink& link) {
  const auto unless_stopping = [this] {
    if (stopping_) fail_system("the loader has ended");
  };
  wanted_samples_ = link.wanted_samples();
  for (const auto& [first, pending] : unanswered_) ask(link, *pending);
  while (!stopping_) {
    for (const Message& message : link.wait(commands_.fd(), !unanswered_.empty())) {
      fruitless_links_ = 0;
      if (const auto* failed = std::get_if<message::Failed>(&message)) {
        if (stores_.mend(unless_stopping)) return;
        arrive(claim(failed->ticket, 1), Error(failed->kind, failed->text));
      } else {
        on_filled(link, std::get<message::Filled>(message));
      }
    }
    for (const Command& command : commands_.take()) obey(link, command);
  }
}

void Feed::obey(LauncherLink& link, const Command& command) {
  if (const auto* submit = std::get_if<Submit>(&command)) {
    PendingBatch& pending = *submit->pending;
    pending.first = std::exchange(next_ticket_, next_ticket_ + pending.samples.size());
    unanswered_[pending.first] = submit->pending;
    ask(link, pending);
  } else if (const auto* cancel = std::get_if<Cancel>(&command)) {
    const PendingBatch& pending = *cancel->pending;
    if (unanswered_.erase(pending.first) > 0) link.send(message::Cancel{pending.first, pending.samples.size()});
  } else if (const auto* release = std::get_if<Release>(&command)) {
    if (release->rings == link.rings()) link.send(message::Release{release->slot});
  }
}

void Feed::ask(LauncherLink& link, const PendingBatch& pending) {
  for (std::size_t row = 0; row < pending.samples.size(); ++row) {
    message::Request request{pending.first + row, {}};
    for (; row < pending.samples.size() && !pending.answered[row]; ++row)
      request.samples.push_back(pending.samples[row]);
    if (!request.samples.empty()) link.send(request);
  }
}

/// Marks these tickets answered, and says which batches still want them.
std::vector<Piece> Feed::claim(Ticket first, std::size_t count) {
  std::vector<Piece> pieces;
  auto entry = unanswered_.upper_bound(first);
  if (entry != unanswered_.begin()) --entry;
  while (entry != unanswered_.end() && entry->first < first + count) {
    PendingBatch& pending = *entry->second;
    const Ticket begin = std::max(first, pending.first);
    const Ticket end = std::min(first + count, pending.first + pending.samples.size());
    for (Ticket ticket = begin; ticket < end; ++ticket) {
      if (pending.answered[ticket - pending.first]) fail(ErrorKind::internal, "ticket {} was answered twice", ticket);
      pending.answered[ticket - pending.first] = true;
      --pending.unanswered;
    }
    if (begin < end) pieces.push_back({entry->second, begin - pending.first, begin - first, end - begin});
    entry = pending.unanswered == 0 ? unanswered_.erase(entry) : std::next(entry);
  }
  return pieces;
}

void Feed::on_filled(LauncherLink& link, const message::Filled& filled) {
  const RingShape shape = link.rings()->host->shape();
  if (filled.slot >= shape.slots || filled.bytes > shape.slot_bytes)
    fail(ErrorKind::internal, "a slot outside the ring");
  std::vector<Piece> pieces = claim(filled.first, filled.count);
  if (pieces.empty()) return link.send(message::Release{filled.slot});
  drains_.post([this, filled, rings = link.rings(), pieces = std::move(pieces)] {
    try {
      const trace::Span span("rasterfeed drain", filled.first, filled.count);
      assembler_->drain(*rings, filled, pieces);
      meter_[&TrainerGauges::drain_ns] += span.elapsed_ns();
      commands_.post(Release{rings, filled.slot});
      arrive(pieces, std::nullopt);
    } catch (...) {
      fail_for_good(current_error());
    }
  });
}

void Feed::arrive(std::span<const Piece> pieces, const std::optional<Error>& error) {
  bool whole = false;
  {
    const std::lock_guard lock(mutex_);
    for (const Piece& piece : pieces) {
      PendingBatch& pending = *piece.pending;
      // The first bad row, whichever renderer was quickest.
      if (error && (!pending.error || piece.first_row < pending.error_row)) {
        pending.error = error;
        pending.error_row = piece.first_row;
      }
      whole |= (pending.missing -= piece.count) == 0;
      if (is_ready(pending)) meter_[&TrainerGauges::ready_samples] += pending.samples.size();
    }
  }
  if (whole) arrived_.notify_all();
}

void Feed::fail_for_good(const Error& error) {
  const std::lock_guard lock(mutex_);
  if (!failure_) failure_ = error;
  arrived_.notify_all();
}

}  // namespace rasterfeed
