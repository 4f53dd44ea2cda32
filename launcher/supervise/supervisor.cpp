#include "launcher/supervise/supervisor.h"

#include <algorithm>
#include <csignal>

#include "common/base/log.h"

namespace rasterfeed {
namespace {

constexpr int most_failures = 3;
constexpr std::size_t most_deaths_a_seat = 10;
constexpr int most_stopped_ticks = 2;
constexpr int most_vacant_ticks = 60;

}  // namespace

Supervisor::Supervisor(LaunchOptions options, std::string folder, Scheduler& scheduler, Announce announce)
    : options_(std::move(options)), folder_(std::move(folder)), scheduler_(scheduler), announce_(std::move(announce)) {
  fill_seats();
}

Supervisor::~Supervisor() {
  // All at once, so that their ends overlap.
  for (const auto& [id, member] : members_) ::kill(member.process.process_id(), SIGKILL);
}

message::Welcome Supervisor::welcome() const {
  const RendererPlan& seat = seats_.at(0);
  return {folder_, static_cast<std::uint32_t>(seats_.size()) * seat.traits().concurrent_jobs, seat.traits().job_samples,
          seat.kind};
}

bool Supervisor::all_ready() const {
  return std::ranges::all_of(members_, [](const auto& entry) { return entry.second.ready; });
}

RenderersReport Supervisor::report() const {
  RenderersReport report{.kind = seats_.at(0).kind, .restarts = restarts_, .use = use_of_ended_children()};
  for (const auto& [id, member] : members_) {
    ++report.count;
    report.starting += member.ready ? 0 : 1;
    report.threads += member.threads;
    report.use += use_of(member.process.process_id());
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
  for (auto& [id, member] : members_) {
    if (member.process.send(message, descriptors)) continue;
    // It would fail the stream's jobs. Its closing socket brings the replacement.
    member.deaf = true;
    ::kill(member.process.process_id(), SIGKILL);
  }
}

void Supervisor::on_message(RendererId id, std::string_view bytes) {
  Member& member = members_.at(id);
  member.silent_ticks = 0;
  try {
    const Message message = decode_message(bytes);
    if (const auto* hello = std::get_if<message::Hello>(&message)) {
      member.threads = hello->threads;
      member.ready = ever_ready_ = true;
      deaths_since_a_start_ = 0;
      scheduler_.add_renderer(id, member.seat.traits().concurrent_jobs, member.seat.traits().job_samples);
    } else if (const auto* filled = std::get_if<message::Filled>(&message)) {
      scheduler_.filled(id, *filled);
      member.failures = 0;
    } else {
      scheduler_.failed(id, std::get<message::Failed>(message));
    }
  } catch (const std::exception& error) {
    replace(id, fmt::format("broke the protocol ({})", error.what()), true);
  }
}

void Supervisor::add_descriptors(std::vector<int>& descriptors) const {
  for (const auto& [id, member] : members_)
    std::ranges::copy(member.process.descriptors(), std::back_inserter(descriptors));
}

void Supervisor::on_readable(std::span<const int> readable) {
  std::vector<RendererId> gone;
  for (auto& [id, member] : members_) {
    if (std::ranges::find_first_of(readable, member.process.descriptors()) == readable.end()) continue;
    std::ranges::for_each(member.process.listen(), announce_);
    if (member.process.has_gone() || member.process.fatal()) gone.push_back(id);
  }
  for (const RendererId id : gone) {
    if (knows(id)) replace(id, "", !members_.at(id).deaf && !members_.at(id).process.fatal());
  }
}

bool Supervisor::is_watching() const {
  return !vacancies_.empty() || std::ranges::any_of(members_, [this](const auto& entry) {
    return !entry.second.ready || scheduler_.is_busy(entry.first);
  });
}

void Supervisor::tick() {
  // One at a time, because giving up on GL clears them all.
  for (std::size_t left = vacancies_.size(); left > 0 && !vacancies_.empty(); --left) {
    const Vacancy vacancy = vacancies_.front();
    vacancies_.erase(vacancies_.begin());
    refill(vacancy);
  }
  std::vector<std::pair<RendererId, bool>> stuck;
  for (auto& [id, member] : members_) {
    const bool awaited = !member.ready || scheduler_.is_busy(id);
    member.silent_ticks = awaited ? member.silent_ticks + 1 : 0;
    member.stopped_ticks = awaited && member.process.is_stopped() ? member.stopped_ticks + 1 : 0;
    const bool frozen = member.stopped_ticks >= most_stopped_ticks;
    if (frozen || member.silent_ticks > options_.job_timeout_s) stuck.emplace_back(id, frozen);
  }
  for (const auto& [id, frozen] : stuck) {
    const std::string silent = fmt::format("gave no answer for {} s", options_.job_timeout_s);
    if (knows(id)) replace(id, frozen ? "was stopped by a signal" : silent, !frozen);
  }
}

void Supervisor::resume() {
  for (auto& [id, member] : members_) member.stopped_ticks = -1;
}

bool Supervisor::can_fall_back(const RendererPlan& seat) const {
  return seat.traits().fallback && options_.renderers.kind == Renderer::automatic;
}

void Supervisor::fill_seats() {
  seats_ = plan_renderers(options_);
  try {
    for (const RendererPlan& seat : seats_) start(seat, 0);
  } catch (const Error& error) {
    give_up(RendererPlan(seats_[0]), error.kind(), error.what());
  }
}

void Supervisor::start(const RendererPlan& seat, int failures) {
  const RendererId id = ++newest_;
  const Member& member = members_.emplace(id, Member{seat, RendererProcess(seat, id, folder_), failures}).first->second;
  for (const auto& [number, memory] : memories_) member.process.send(memory.first, memory.second);
  log::debug("started {} renderer {}", seat.traits().name, member.process.process_id());
}

void Supervisor::refill(Vacancy vacancy) {
  try {
    start(vacancy.seat, vacancy.failures);
  } catch (const Error& error) {
    if (vacancy.ticks >= std::min(options_.job_timeout_s, most_vacant_ticks))
      return give_up(vacancy.seat, error.kind(), error.what());
    if (vacancy.ticks++ == 0) announce_({1, fmt::format("{}; trying again", error.what())});
    vacancies_.push_back(vacancy);
  }
}

void Supervisor::replace(RendererId id, const std::string& verdict, bool blame_samples) {
  auto node = members_.extract(id);
  Member& member = node.mapped();
  const std::string ending = member.process.end();
  const std::string how = verdict.empty() ? ending : verdict;
  ++restarts_;

  // A signal from outside says nothing about whether the next renderer can work.
  const bool from_outside = verdict.empty() ? ending.starts_with(fmt::format("was killed by signal {} ", SIGKILL)) ||
                                                  ending.starts_with(fmt::format("was killed by signal {} ", SIGTERM))
                                            : !blame_samples;
  const auto& fatal = member.process.fatal();
  // A broken driver crashes or hangs on any sample. Where the CPU can take over, no sample need take the blame.
  const bool own_fault = fatal || (!from_outside && (!member.ready || can_fall_back(member.seat)));
  const int failures = member.failures + (own_fault ? 1 : 0);
  // Yet the kernel may kill every new one for lack of memory.
  const bool none_survives = ++deaths_since_a_start_ >= most_deaths_a_seat * seats_.size();
  // The first renderer's own account is believed at once. A signal may be chance.
  const bool never_will = !ever_ready_ && (fatal || !how.starts_with("was killed by signal"));
  const bool last_chance = can_fall_back(member.seat) && scheduler_.holds_last_chance(id);
  const bool hopeless = none_survives || (own_fault && (never_will || failures >= most_failures || last_chance));
  scheduler_.remove_renderer(id, blame_samples && !hopeless ? how : "", newest_);
  if (hopeless) {
    const std::string_view advice = member.seat.traits().start_advice;
    const std::string fix = advice.empty() ? "" : fmt::format("; {}", advice);
    const std::string why =
        member.ready ? fmt::format("the {} renderer keeps failing: it {}", member.seat.traits().name, how)
                     : fmt::format("the {} renderer cannot start: it {}{}", member.seat.traits().name, how, fix);
    return give_up(member.seat, fatal ? fatal->kind : ErrorKind::system, fatal ? fatal->text : why);
  }
  announce_({1, fmt::format("{} renderer {} {}; starting another", member.seat.traits().name,
                            member.process.process_id(), how)});
  refill({member.seat, failures});
}

void Supervisor::give_up(const RendererPlan& seat, ErrorKind kind, const std::string& why) {
  if (!can_fall_back(seat)) throw Error(kind, one_line(why));
  for (auto& [id, member] : members_) {
    member.process.end();
    scheduler_.remove_renderer(id, "", newest_);
  }
  members_.clear();
  vacancies_.clear();
  deaths_since_a_start_ = 0;
  options_ = fallback_options(options_).value();
  fill_seats();
  announce_({1, fmt::format("{}. Going on with {}", why, description())});
}

}  // namespace rasterfeed
