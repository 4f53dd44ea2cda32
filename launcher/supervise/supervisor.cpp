#include "launcher/supervise/supervisor.h"

#include <algorithm>
#include <csignal>
#include <thread>

#include "common/base/log.h"

namespace rasterfeed {
namespace {

constexpr int most_stopped_ticks = 2;
constexpr int most_start_tries = 60;
/// How long a leaving renderer may take before it is killed. The first tick can come at once, so this is at least the
/// two seconds that a renderer gives its jobs.
constexpr int grace_ticks = 3;
constexpr int most_ticks_after_kill = 10;

}  // namespace

Supervisor::Supervisor(LaunchOptions options, LauncherSockets& sockets, Scheduler& scheduler, Notify notify,
                       ReplaceRing replace_ring)
    : options_(std::move(options)),
      sockets_(sockets),
      scheduler_(scheduler),
      notify_(std::move(notify)),
      replace_ring_(std::move(replace_ring)) {
  start_all();
}

Supervisor::~Supervisor() {
  // Each step is applied to all renderers at once, so that the waits overlap.
  const auto wait_for_all = [this](int most_ms) {
    const auto has_ended = [](auto& entry) { return entry.second.renderer.process().has_ended(); };
    for (int waited = 0; waited < most_ms && !std::ranges::all_of(children_, has_ended); ++waited)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };
  for (const auto& [id, child] : children_) child.renderer.ask_to_end();
  wait_for_all(2500);
  for (const auto& [id, child] : children_) child.renderer.process().send_signal(SIGKILL);
  wait_for_all(1000);
  for (auto& [id, child] : children_) child.renderer.process().end(0, 0);
}

message::Welcome Supervisor::welcome() const {
  const RendererTraits& traits = plans_.at(0).traits();
  return {sockets_.path(), static_cast<std::uint32_t>(plans_.size()) * traits.concurrent_jobs, traits.job_samples,
          traits.kind, offers_shapes(options_)};
}

bool Supervisor::all_ready() const {
  return std::ranges::all_of(children_,
                             [](const auto& entry) { return entry.second.ready || entry.second.superseded; });
}

RenderersReport Supervisor::report() const {
  RenderersReport report{.kind = plans_.at(0).kind, .restarts = restarts_, .use = use_of_ended_children()};
  for (const auto& [id, child] : children_) {
    report.use += use_of(child.renderer.process().id());
    if (child.superseded) continue;
    ++report.count;
    report.starting += child.ready ? 0 : 1;
    report.threads += child.threads;
  }
  return report;
}

void Supervisor::open_memory(StreamId id, const Message& open, std::vector<int> descriptors) {
  tell_all(open, descriptors);
  memories_[id] = {open, std::move(descriptors)};
}

void Supervisor::close_memory(StreamId id) {
  if (memories_.erase(id) > 0) tell_all(message::Close{id}, {});
}

void Supervisor::tell_all(const Message& message, const std::vector<int>& descriptors) {
  for (auto& [id, child] : children_) {
    if (child.leaving || child.renderer.send(message, descriptors)) continue;
    // The renderer has either just died, or missed this memory and would fail the stream's jobs.
    std::ranges::for_each(child.renderer.listen(), notify_);
    begin_leaving(id, child.renderer.has_hung_up() ? Leaving{} : Leaving{EndCause::not_reading, "stopped reading"});
  }
}

void Supervisor::on_message(RendererId id, std::string_view bytes) {
  Child& child = children_.at(id);
  if (child.leaving) return;
  std::optional<Error> lack_of_gpu_memory;
  try {
    const Message message = decode_message(bytes);
    if (const auto* hello = std::get_if<message::Hello>(&message)) {
      child.threads = hello->threads;
      child.ready = any_was_ready_ = true;
      child.waited_ticks = 0;
      ends_since_one_was_ready_ = 0;
      const RendererTraits& traits = child.renderer.plan().traits();
      scheduler_.add_renderer(id, traits.concurrent_jobs, traits.job_samples, traits.jobs_a_share);
    } else if (const auto* filled = std::get_if<message::Filled>(&message)) {
      scheduler_.filled(id, *filled);
      child.failures = 0;
    } else if (const auto& failed = std::get<message::Failed>(message);
               failed.cause == message::FailureCause::gpu_memory && has_fallback() && scheduler_.streams() == 1) {
      // Falling back would slow other streams down, but here there are none.
      lack_of_gpu_memory.emplace(failed.kind, failed.text);
    } else {
      scheduler_.failed(id, failed);
    }
  } catch (const std::exception& error) {
    begin_leaving(id, {EndCause::broke_protocol, fmt::format("broke the protocol ({})", error.what())});
  }
  if (lack_of_gpu_memory) give_up(*lack_of_gpu_memory);
}

void Supervisor::add_descriptors(std::vector<int>& descriptors) const {
  for (const auto& [id, child] : children_)
    std::ranges::copy(child.renderer.descriptors(), std::back_inserter(descriptors));
}

void Supervisor::on_readable(std::span<const int> readable) {
  for (auto& [id, child] : children_) {
    if (std::ranges::find_first_of(readable, child.renderer.descriptors()) == readable.end()) continue;
    std::ranges::for_each(child.renderer.listen(), notify_);
    if (child.renderer.has_hung_up() || child.renderer.fatal()) begin_leaving(id, {});
  }
}

void Supervisor::reap() {
  stuck_.remove_if([](Process& process) { return process.has_ended(); });
  std::vector<RendererId> ended;
  for (auto& [id, child] : children_) {
    if (child.renderer.process().has_ended()) ended.push_back(id);
  }
  for (const RendererId id : ended) finish_leaving(id);
}

bool Supervisor::needs_ticks() const {
  return !pending_starts_.empty() || std::ranges::any_of(children_, [this](const auto& entry) {
    return !entry.second.ready || entry.second.leaving || scheduler_.oldest_job(entry.first);
  });
}

void Supervisor::tick() {
  reap();
  // Take one at a time, because falling back to another kind of renderer clears the list.
  for (std::size_t left = pending_starts_.size(); left > 0 && !pending_starts_.empty(); --left) {
    const PendingStart pending = pending_starts_.front();
    pending_starts_.erase(pending_starts_.begin());
    try_to_start(pending);
  }
  const int stuck_ticks = grace_ticks + std::clamp(options_.job_timeout_s, 2, most_ticks_after_kill);
  for (auto& [id, child] : children_) {
    if (!child.leaving) {
      watch(id, child);
      continue;
    }
    ++child.leaving->ticks;
    if (child.leaving->ticks == grace_ticks) child.renderer.process().send_signal(SIGKILL);
  }
  const auto is_overdue = [stuck_ticks](const auto& entry) {
    return entry.second.leaving && entry.second.leaving->ticks >= stuck_ticks;
  };
  while (std::ranges::any_of(children_, is_overdue)) finish_leaving(std::ranges::find_if(children_, is_overdue)->first);
}

void Supervisor::watch(RendererId id, Child& child) {
  // The oldest job is watched and not the last answer, since one thread may hang while others serve other streams.
  const std::optional<JobId> oldest_job = scheduler_.oldest_job(id);
  if (oldest_job != child.oldest_job) child.waited_ticks = 0;
  child.oldest_job = oldest_job;
  const bool is_awaited = !child.ready || oldest_job;
  child.waited_ticks = is_awaited ? child.waited_ticks + 1 : 0;
  child.stopped_ticks = is_awaited && child.renderer.process().is_stopped() ? child.stopped_ticks + 1 : 0;
  if (child.stopped_ticks >= most_stopped_ticks) {
    begin_leaving(id, {EndCause::stopped, "was stopped by a signal"});
  } else if (!child.ready && child.socket_repairs != sockets_.repairs()) {
    begin_leaving(id, {EndCause::lost_sockets});
  } else if (child.waited_ticks > options_.job_timeout_s) {
    begin_leaving(id, {EndCause::silent, fmt::format("gave no answer for {} s", options_.job_timeout_s)});
  }
}

void Supervisor::resume() {
  for (auto& [id, child] : children_) child.stopped_ticks = -1;
}

void Supervisor::start_all() {
  plans_ = plan_renderers(options_);
  try {
    for (const RendererPlan& plan : plans_) start(plan, 0);
  } catch (const Error& error) {
    give_up(error);
  }
}

void Supervisor::start(const RendererPlan& plan, int failures) {
  sockets_.repair();
  const RendererId id = ++newest_;
  Child child{RendererProcess(plan, id, sockets_.path()), failures, sockets_.repairs()};
  for (const auto& [number, memory] : memories_) child.renderer.send(memory.open, memory.descriptors);
  log::debug("started {} renderer {}", plan.traits().name, child.renderer.process().id());
  children_.emplace(id, std::move(child));
}

void Supervisor::try_to_start(PendingStart pending) {
  try {
    start(pending.plan, pending.failures);
  } catch (const Error& error) {
    if (pending.tries >= std::min(options_.job_timeout_s, most_start_tries)) return give_up(error);
    if (pending.tries == 0) notify_({1, fmt::format("{}; trying again", error.what())});
    ++pending.tries;
    pending_starts_.push_back(pending);
  }
}

void Supervisor::begin_leaving(RendererId id, Leaving leaving) {
  Child& child = children_.at(id);
  if (child.leaving) return;
  scheduler_.retire_renderer(id);
  // A renderer that is ending by itself is left alone, or its exit status would show only our signal.
  if (leaving.cause) child.renderer.ask_to_end();
  child.leaving = std::move(leaving);
}

void Supervisor::finish_leaving(RendererId id) {
  auto node = children_.extract(id);
  Child& child = node.mapped();
  Process& process = child.renderer.process();
  process.end(0, 0);
  std::ranges::for_each(child.renderer.listen(), notify_);
  if (child.superseded) return remove_from_scheduler(id, child, std::nullopt);

  const Leaving end = explain_end(child);
  const RestartDecision decision = decide_restart({.cause = *end.cause,
                                                   .stuck = process.exit()->kind == ProcessExit::Kind::stuck,
                                                   .was_ready = child.ready,
                                                   .held_last_try = scheduler_.holds_last_try(id)},
                                                  {.has_fallback = has_fallback(),
                                                   .any_was_ready = any_was_ready_,
                                                   .failures = child.failures,
                                                   .ends = ends_since_one_was_ready_,
                                                   .renderers = plans_.size()});
  ++ends_since_one_was_ready_;
  ++restarts_;
  const Error why = why_hopeless(child, end.how);
  remove_from_scheduler(id, child, decision.blame_samples ? std::optional(end.how) : std::nullopt);
  if (!decision.restart) return give_up(why);
  const RendererPlan& plan = child.renderer.plan();
  notify_({1, fmt::format("{} renderer {} {}; starting another", plan.traits().name, process.id(), end.how)});
  try_to_start({plan, decision.failures});
}

Supervisor::Leaving Supervisor::explain_end(const Child& child) const {
  if (!child.ready && (child.socket_repairs != sockets_.repairs() || !sockets_.is_intact()))
    return {EndCause::lost_sockets, "could not connect, because the launcher's sockets were removed"};
  const ProcessExit& exit = *child.renderer.process().exit();
  if (child.leaving && child.leaving->cause) {
    const bool stuck = exit.kind == ProcessExit::Kind::stuck;
    return {child.leaving->cause, child.leaving->how + (stuck ? ", and " + exit.text() : "")};
  }
  if (const auto& fatal = child.renderer.fatal()) return {EndCause::gave_up, "failed: " + fatal->text};
  return {cause_of(exit), child.renderer.describe_exit()};
}

void Supervisor::remove_from_scheduler(RendererId id, Child& child, const std::optional<std::string>& blame) {
  const std::set<StreamId> served = scheduler_.streams_served_by(id);
  scheduler_.remove_renderer(id, blame, newest_);
  if (child.renderer.process().exit()->kind != ProcessExit::Kind::stuck) return;
  // With SIGKILL pending, the process never runs its own code again. But a GPU can still finish what it was given.
  if (child.renderer.plan().traits().uses_gpu) std::ranges::for_each(served, replace_ring_);
  stuck_.push_back(std::move(child.renderer.process()));
}

Error Supervisor::why_hopeless(const Child& child, const std::string& how) {
  if (const auto& fatal = child.renderer.fatal()) return {fatal->kind, one_line(fatal->text)};
  const RendererTraits& traits = child.renderer.plan().traits();
  std::string text =
      fmt::format("the {} renderer {}: it {}", traits.name, child.ready ? "keeps failing" : "cannot start", how);
  if (const auto advice = child.renderer.memory_advice()) text += "; " + *advice;
  if (!child.ready && !traits.start_advice.empty()) text += fmt::format("; {}", traits.start_advice);
  return {ErrorKind::system, one_line(text)};
}

void Supervisor::give_up(const Error& why) {
  if (!has_fallback()) throw why;
  for (auto& [id, child] : children_) {
    begin_leaving(id, {});
    child.renderer.ask_to_end();
    child.superseded = true;
  }
  pending_starts_.clear();
  ends_since_one_was_ready_ = 0;
  options_ = *fallback_options(options_);
  start_all();
  notify_({1, fmt::format("{}. Going on with {}", why.what(), description())});
}

}  // namespace rasterfeed
