#include "consumer/feed/feed.h"

#include "common/base/log.h"
#include "common/base/shortage.h"
#include "common/trace/trace.h"

namespace rasterfeed {
namespace {

using namespace std::chrono_literals;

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
  pending->ragged = pending->format->make_ragged_rows(pending->samples.size());
  pending->missing = pending->unanswered = pending->samples.size();
  pending->answered.assign(pending->samples.size(), false);
  pending->error.reset();
  const std::lock_guard lock(mutex_);
  pending->first = next_ticket_;
  next_ticket_ += pending->samples.size();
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
  if (is_forgotten(*pending)) {
    lock.unlock();
    submit(pending);
    lock.lock();
  }
  while (!arrived_.wait_for(lock, 100ms, [&] { return pending->missing == 0 || is_forgotten(*pending); })) {
    lock.unlock();
    if (while_waiting) while_waiting();
    lock.lock();
  }
  if (pending->missing != 0) throw Error(*failure_);
}

Batch Feed::finish(PendingBatch& pending) {
  const trace::Span span("rasterfeed finish", pending.first, pending.samples.size());
  pending.format->join(pending.ragged, pending.batch);
  assembler_->finish(pending);
  meter_[&TrainerGauges::finish_ns] += span.elapsed_ns();
  meter_[&TrainerGauges::samples] += pending.samples.size();
  meter_[&TrainerGauges::ready_samples] -= pending.samples.size();
  return std::move(pending.batch);
}

void Feed::run() {
  while (!stopping_) {
    try {
      while (failure_ && unanswered_.empty() && !stopping_) {
        commands_.wait(-1);
        obey_commands(nullptr);
      }
      keep_linked();
    } catch (...) {
      forget_batches(current_error());
    }
  }
}

void Feed::keep_linked() {
  history_ = {.is_own = options_.launcher.empty(), .timeout_s = options_.launch.job_timeout_s};
  while (!stopping_) {
    obey_commands(nullptr);  // That also frees the old rings, which a small /dev/shm needs for the new ones.
    try {
      LauncherLink link(options_, stopping_);
      serve(link);
    } catch (const LauncherLost& lost) {
      if (!stopping_) on_lost(lost);
    }
  }
}

void Feed::on_lost(const LauncherLost& lost) {
  ++history_.losses;
  if (lost.loss != LinkLoss::gone) ++history_.slow_losses;
  if (history_.losses == 1) trace::mark("the launcher " + lost.how);
  const std::string folder = options_.launcher.string();
  switch (decide_reconnect(lost.loss, history_)) {
    case Reconnect::start_another: return log::warn("the launcher {}; starting another", lost.how);
    case Reconnect::attach_again:
      if (history_.was_linked && history_.losses == 1)
        log::warn("the launcher at {} {}; waiting {} s for its return", folder, lost.how, history_.timeout_s);
      return std::this_thread::sleep_for(attach_pause);
    case Reconnect::give_up:
      if (!history_.is_own)
        fail_system("{}: the launcher {}; start `rasterfeed serve --launcher` with this folder", folder, lost.how);
      // A program that exceeds our memory limits cannot report that. It crashes, or fails to load.
      const std::optional<std::string> advice = lost.loss == LinkLoss::unreachable
                                                    ? "set TMPDIR to a folder on a local disk"
                                                    : memory_limit_advice(unknown_bytes);
      fail_system("the launcher {}, {} times in a row{}", lost.how, history_.losses, advice ? "; " + *advice : "");
  }
}

void Feed::serve(LauncherLink& link) {
  const auto unless_stopping = [this] {
    if (stopping_) fail_system("the loader has ended");
  };
  while (!stopping_) {
    if (link.needs_stream()) open_stream(link);
    for (const Message& message : link.wait(commands_.fd(), !unanswered_.empty())) {
      history_.losses = history_.slow_losses = 0;
      if (const auto* failed = std::get_if<message::Failed>(&message)) {
        if (failed->cause == message::FailureCause::slot_size && failed->needed_bytes > options_.spec.ragged_room) {
          options_.spec.ragged_room = failed->needed_bytes;
          return;
        }
        const Error error(failed->kind, failed->text);
        if (failed->cause != message::FailureCause::sample) throw Error(error);
        if (stores_.repair(error, unless_stopping)) return;
        arrive(mark_answered(failed->ticket, 1), error);
      } else {
        stores_.note_progress();
        on_filled(link, std::get<message::Filled>(message));
      }
    }
    obey_commands(&link);
  }
}

void Feed::open_stream(LauncherLink& link) {
  link.open_stream(options_.spec, *assembler_);
  link.show_gauges(meter_.fd());
  meter_[&TrainerGauges::pinned] = link.rings()->pinning ? 1 : 0;
  meter_.attached(link.folder(), link.stream(), !history_.is_own);
  history_.was_linked = true;
  // For a launcher that we started, only an answered request resets the count. Otherwise we could restart it for ever.
  if (!history_.is_own) history_.losses = 0;
  wanted_samples_ = link.wanted_samples();
  for (const auto& [first, pending] : unanswered_) ask(link, *pending);
}

void Feed::obey_commands(LauncherLink* link) {
  for (const Command& command : commands_.take()) {
    if (const auto* submit = std::get_if<Submit>(&command)) {
      unanswered_[submit->pending->first] = submit->pending;
      if (link != nullptr) ask(*link, *submit->pending);
    } else if (const auto* cancel = std::get_if<Cancel>(&command)) {
      const PendingBatch& pending = *cancel->pending;
      const bool was_asked_for = unanswered_.erase(pending.first) > 0 && link != nullptr;
      if (was_asked_for) link->send(message::Cancel{pending.first, pending.samples.size()});
    } else if (const auto* release = std::get_if<Release>(&command)) {
      if (link != nullptr && release->rings == link->rings()) link->send(message::Release{release->slot});
    } else if (const auto* failed = std::get_if<DrainFailed>(&command)) {
      throw Error(failed->error);
    }
  }
}

void Feed::ask(LauncherLink& link, const PendingBatch& pending) {
  link.rings()->host->write_edits(pending.edits);
  message::Request request;
  for (std::size_t row = 0; row < pending.samples.size(); ++row) {
    if (pending.answered[row]) continue;
    if (request.samples.empty()) request.first = pending.first + row;
    request.samples.push_back(pending.samples[row]);
    const bool run_ends = row + 1 == pending.samples.size() || pending.answered[row + 1];
    if (run_ends || request.samples.size() == message::Request::most_samples) link.send(std::exchange(request, {}));
  }
}

std::vector<Piece> Feed::mark_answered(Ticket first, std::size_t count) {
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
  std::vector<Piece> pieces = mark_answered(filled.first, filled.count);
  if (pieces.empty()) return link.send(message::Release{filled.slot});
  drains_.post([this, filled, token = drain_token_, rings = link.rings(), pieces = std::move(pieces)] {
    try {
      const trace::Span span("rasterfeed drain", filled.first, filled.count);
      assembler_->drain(*rings, filled, pieces);
      meter_[&TrainerGauges::drain_ns] += span.elapsed_ns();
      commands_.post(Release{rings, filled.slot});
      arrive(pieces, std::nullopt);
    } catch (...) {
      commands_.post(DrainFailed{current_error()});
    }
  });
}

void Feed::arrive(std::span<const Piece> pieces, const std::optional<Error>& error) {
  bool whole = false;
  {
    const std::lock_guard lock(mutex_);
    for (const Piece& piece : pieces) {
      PendingBatch& pending = *piece.pending;
      // The batch reports its first bad row, whichever renderer was quickest.
      if (error && (!pending.error || piece.first_row < pending.error_row)) {
        pending.error = error;
        pending.error_row = piece.first_row;
      }
      pending.missing -= piece.count;
      whole |= pending.missing == 0;
      if (is_ready(pending)) meter_[&TrainerGauges::ready_samples] += pending.samples.size();
    }
  }
  if (whole) arrived_.notify_all();
}

void Feed::forget_batches(const Error& failure) {
  // Wait for the drains, because none may still be writing to a batch when that batch is submitted again.
  while (drain_token_.use_count() > 1 && !stopping_) std::this_thread::sleep_for(1ms);
  unanswered_.clear();
  std::vector<Command> dropped;  // Destroyed after the lock is released, since they may own rings and batches.
  const std::lock_guard lock(mutex_);
  dropped = commands_.take();
  forgotten_end_ = next_ticket_;
  failure_ = failure;
  arrived_.notify_all();
}

}  // namespace rasterfeed
