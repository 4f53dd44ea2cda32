#include "launcher/launcher.h"

#include <sys/signalfd.h>

#include <algorithm>
#include <csignal>
#include <functional>

#include "common/base/log.h"
#include "common/base/shortage.h"
#include "common/ipc/launcher_sockets.h"
#include "common/ipc/ring.h"
#include "common/os/clock.h"
#include "common/trace/trace.h"
#include "launcher/descriptor_budget.h"
#include "launcher/sharing.h"
#include "launcher/trainer.h"

namespace rasterfeed {
namespace {

constexpr std::uint64_t tick_ns = 1'000'000'000;
constexpr std::size_t most_trainers = 128;
constexpr std::size_t most_kept_notices = 8;

Descriptor watch_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGCONT, SIGCHLD}) sigaddset(&signals, signal);
  // A blocked signal is queued even if it is ignored, as SIGHUP is under nohup.
  if (struct sigaction now{}; ::sigaction(SIGHUP, nullptr, &now) == 0 && now.sa_handler == SIG_IGN)
    sigdelset(&signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  Descriptor watch(::signalfd(-1, &signals, SFD_CLOEXEC));
  if (!watch) fail_to_make("a signalfd");
  return watch;
}

int read_signal(const Descriptor& signals) {
  signalfd_siginfo signal{};
  return ::read(signals.get(), &signal, sizeof signal) > 0 ? static_cast<int>(signal.ssi_signo) : 0;
}

/// The launcher's one thread. It sleeps until a socket or a signal wakes it, passes what came to the scheduler and the
/// supervisor, and sends the jobs that have become possible. It never waits for any one peer.
class Launcher {
 public:
  Launcher(const LaunchOptions& options, const fs::path& folder)
      : is_shared_(!folder.empty()),
        automatic_(options.renderers.kind == Renderer::automatic),
        cores_(options.cores),
        budget_(options),
        sockets_(folder),
        supervisor_(options, sockets_, scheduler_, std::bind_front(&Launcher::notify_trainers, this),
                    std::bind_front(&Launcher::replace_ring, this)),
        sharing_(is_shared_ ? options.share_window : 0, scheduler_, supervisor_,
                 std::bind_front(&Launcher::notify_trainers, this)) {}

  void admit_owner(SideSocket side) { owner_ = admit(std::move(side)); }

  void run() {
    try {
      while (!should_exit()) step();
    } catch (...) {
      const Error error = current_error();
      tell_trainers(message::Fatal{error.kind(), error.what()});
      throw;
    }
  }

 private:
  /// A loader's own launcher also exits if it cannot make its sockets again. The loader then starts another, which
  /// chooses a new folder.
  bool should_exit() const {
    return got_stop_signal_ || (!is_shared_ && (!trainers_.contains(owner_) || cannot_repair_sockets_));
  }

  void step() {
    std::vector<int> descriptors = {signals_.get(), sockets_.listener().fd()};
    supervisor_.add_descriptors(descriptors);
    for (const auto& [id, trainer] : trainers_)
      descriptors.insert(descriptors.end(), {trainer.side.fd(), trainer.exit.get()});
    // An idle `serve` still looks at its folder, since new trainers must be able to find it.
    const int idle_ms = is_shared_ ? 1000 : -1;
    const std::vector<int> readable = sockets_.control().wait(descriptors, supervisor_.needs_ticks() ? 250 : idle_ms);
    const auto is_readable = [&readable](int fd) { return std::ranges::count(readable, fd) > 0; };
    const int signal = is_readable(signals_.get()) ? read_signal(signals_) : 0;
    if (signal == SIGCONT) supervisor_.resume();
    got_stop_signal_ = signal == SIGINT || signal == SIGTERM || signal == SIGHUP;
    if (got_stop_signal_) return;

    // Note the active streams first, because a descriptor that is opened below may reuse a number from the list.
    std::vector<std::pair<StreamId, bool>> active;
    for (const auto& [id, trainer] : trainers_) {
      if (is_readable(trainer.side.fd()) || is_readable(trainer.exit.get()))
        active.emplace_back(id, is_readable(trainer.exit.get()));
    }
    read_control_messages();
    supervisor_.on_readable(readable);
    if (signal == SIGCHLD) supervisor_.reap();
    for (const auto& [id, exited] : active) {
      if (trainers_.contains(id)) refuse_on_error(id, [this, stream = id] { read_side_messages(stream); });
      if (exited) drop(id);
    }
    if (is_readable(sockets_.listener().fd())) accept_trainers();
    if (now_ns() - last_tick_ns_ >= tick_ns) {
      last_tick_ns_ = now_ns();
      repair_sockets();
      supervisor_.tick();
    }
    if (!reported_ && supervisor_.all_ready()) report_ready();
    scheduler_.dispatch();
    sharing_.close_spent_pools();
    trace_progress();
  }

  void read_control_messages() {
    for (int turn = 0; turn < 256; ++turn) {
      const auto packet = sockets_.control().receive();
      if (!packet) break;
      if (supervisor_.knows(packet->peer)) supervisor_.on_message(packet->peer, packet->bytes);
      if (trainers_.contains(packet->peer))
        refuse_on_error(packet->peer, [&] { on_control_message(packet->peer, packet->bytes); });
    }
  }

  void repair_sockets() {
    try {
      sockets_.repair();
      cannot_repair_sockets_ = false;
    } catch (const Error& error) {
      if (!cannot_repair_sockets_)
        notify_trainers(
            {1, fmt::format("the launcher's sockets were removed, and cannot be made again: {}", error.what())});
      cannot_repair_sockets_ = true;
    }
    // Compare counts, because the supervisor also repairs the sockets, before it starts a renderer.
    if (sockets_.repairs() == reported_repairs_) return;
    budget_.set_aside(static_cast<int>(sockets_.repairs() - reported_repairs_));
    reported_repairs_ = sockets_.repairs();
    notify_trainers({1, fmt::format("{}: something removed the launcher's sockets, so it has made them again",
                                    sockets_.path().string())});
  }

  StreamId admit(SideSocket side) {
    const StreamId id = next_stream_++;
    Trainer& trainer = trainers_.emplace(id, std::move(side)).first->second;
    trainer.side.send(encode_message(supervisor_.welcome()));
    for (const message::Notice& notice : early_notices_) trainer.side.send(encode_message(notice));
    return id;
  }

  /// The stream gets a new number, so that no late message about the old ring is taken for one about the new.
  void replace_ring(StreamId id) {
    SideSocket side = std::move(trainers_.at(id).side);
    drop(id);
    const StreamId successor = admit(std::move(side));
    if (id == owner_) owner_ = successor;
  }

  void report_ready() {
    reported_ = true;
    if (is_shared_) log::info("serving at {} with {}", sockets_.path().string(), supervisor_.description());
    if (!is_shared_ && automatic_) {
      notify_trainers({0, fmt::format("auto chose {} for {} usable core{}", supervisor_.description(), cores_,
                                      cores_ == 1 ? "" : "s")});
    }
  }

  void accept_trainers() {
    while (auto side = sockets_.listener().accept()) {
      if (!side->peer_is_same_user()) {
        side->send(encode_message(message::Fatal{ErrorKind::input, "this launcher is another user's; start your own"}));
      } else if (!budget_.allows(trainers_.size() + 1, streams())) {
        side->send(encode_message(message::Fatal{
            ErrorKind::system, "this launcher has no descriptors left; raise its `ulimit -n`, or start another"}));
      } else {
        admit(std::move(*side));
      }
    }
  }

  std::size_t streams() const {
    return std::ranges::count_if(trainers_, [](const auto& entry) { return !entry.second.rings.empty(); });
  }

  void read_side_messages(StreamId id) {
    Trainer& trainer = trainers_.at(id);
    // Read only a few packets at a time, so that no peer can monopolise the launcher.
    for (int turn = 0; turn < 8; ++turn) {
      auto packet = trainer.side.receive();
      if (!packet) break;
      const Message message = decode_message(packet->bytes);
      const auto* open = std::get_if<message::Open>(&message);
      if (std::holds_alternative<message::Ping>(message)) {
        trainer.side.send(packet->bytes);
      } else if (std::holds_alternative<message::Query>(message)) {
        trainer.side.send(encode_message(report()));
      } else if (std::holds_alternative<message::Gauges>(message) && !trainer.rings.empty() &&
                 !packet->descriptors.empty()) {
        trainer.watch_gauges(std::move(packet->descriptors[0]));
      } else if (open != nullptr && trainer.rings.empty() && !packet->descriptors.empty() && is_valid(open->ring)) {
        open_stream({id, open->ring, open->digest}, std::move(packet->descriptors));
      } else {
        fail_system("a message that does not open a ring");
      }
    }
    if (trainer.side.peer_closed()) drop(id);
  }

  void open_stream(const message::Open& open, std::vector<Descriptor> rings) {
    if (!is_shared_ && open.stream != owner_)
      fail_input("it is one trainer's own; start `rasterfeed serve` to share one");
    if (streams() == most_trainers) fail_system("it already serves {} loaders; start another", most_trainers);
    if (!budget_.allows(trainers_.size() + 1, streams() + 1)) {
      fail_system("it has descriptors for only {} loaders; raise its `ulimit -n`, or start another", streams());
    }
    Trainer& trainer = trainers_.at(open.stream);
    trainer.rings = std::move(rings);
    std::vector<int> numbers(trainer.rings.size());
    std::ranges::transform(trainer.rings, numbers.begin(), &Descriptor::get);
    scheduler_.add_stream(open.stream, open.ring);
    supervisor_.open_memory(open.stream, open, std::move(numbers));
    sharing_.join(open, trainer.rings.size() > 1, next_stream_++);
    trainer.side.send(encode_message(open));
  }

  Report report() const {
    Report report{sockets_.path(),    ::getpid(),           is_shared_,        now_ns() - start_ns_,
                  use_of(::getpid()), supervisor_.report(), scheduler_.work(), sharing_.bytes()};
    for (const auto& [id, trainer] : trainers_) {
      if (trainer.rings.empty()) continue;
      report.trainers.push_back(trainer.report());
      report.trainers.back().stream = id;
      scheduler_.report_on(report.trainers.back());
    }
    return report;
  }

  void trace_progress() {
    if (!trace::is_recorded() || now_ns() - last_count_ns_ < tick_ns / 10) return;
    last_count_ns_ = now_ns();
    trace::count("samples drawn", scheduler_.work().drawn);
    trace::count("samples reused", scheduler_.work().reused);
  }

  void on_control_message(StreamId id, std::string_view bytes) {
    const Message message = decode_message(bytes);
    if (trainers_.at(id).rings.empty()) fail_system("a message before the ring was opened");
    if (const auto* request = std::get_if<message::Request>(&message)) return scheduler_.request(id, *request);
    if (const auto* release = std::get_if<message::Release>(&message)) return scheduler_.release(id, release->slot);
    if (const auto* cancel = std::get_if<message::Cancel>(&message)) return scheduler_.cancel(id, *cancel);
    if (!std::holds_alternative<message::Ping>(message)) fail_system("a message that a trainer may not send");
    sockets_.control().send_to(id, message);
  }

  /// A trainer's mistake ends its own stream and nothing else.
  void refuse_on_error(StreamId id, const std::function<void()>& action) {
    try {
      action();
    } catch (const Error& error) {
      const std::string text = fmt::format("the launcher refused this loader: {}", error.what());
      if (is_shared_) log::warn("{}", text);
      trainers_.at(id).side.send(encode_message(message::Fatal{error.kind(), text}));
      drop(id);
    }
  }

  void drop(StreamId id) {
    scheduler_.remove_stream(id);
    sharing_.leave(id);
    supervisor_.close_memory(id);
    trainers_.erase(id);
  }

  void notify_trainers(const message::Notice& notice) {
    trace::mark(notice.text);
    if (is_shared_) log::write(notice.is_warning != 0 ? log::Level::warning : log::Level::info, notice.text);
    if (!reported_ && early_notices_.size() < most_kept_notices) early_notices_.push_back(notice);
    tell_trainers(notice);
  }

  void tell_trainers(const Message& message) const {
    for (const auto& [id, trainer] : trainers_) trainer.side.send(encode_message(message));
  }

  bool is_shared_;
  bool automatic_;
  int cores_;
  bool reported_ = false;
  bool got_stop_signal_ = false;
  bool cannot_repair_sockets_ = false;
  std::size_t reported_repairs_ = 0;
  DescriptorBudget budget_;
  Descriptor signals_ = watch_signals();
  LauncherSockets sockets_;
  std::map<StreamId, Trainer> trainers_;
  StreamId owner_ = 0;
  // Streams' numbers are far from renderers', and from those of an earlier launcher, whose trainers may still be
  // reconnecting.
  StreamId next_stream_ = (1ULL << 62) + now_ns();
  std::vector<message::Notice> early_notices_;
  std::uint64_t start_ns_ = now_ns();
  std::uint64_t last_tick_ns_ = start_ns_;
  std::uint64_t last_count_ns_ = 0;
  Scheduler scheduler_{
      [this](std::uint64_t peer, const Message& message) { sockets_.control().send_to(peer, message); }};
  Supervisor supervisor_;
  Sharing sharing_;
};

}  // namespace

void serve(const LaunchOptions& options, const fs::path& folder) { Launcher(options, folder).run(); }

void serve_owner(const LaunchOptions& options, SideSocket owner) {
  std::optional<Launcher> launcher;
  try {
    launcher.emplace(options, fs::path());
  } catch (...) {
    const Error error = current_error();
    owner.send(encode_message(message::Fatal{error.kind(), error.what()}));
    throw;
  }
  launcher->admit_owner(std::move(owner));
  launcher->run();
}

}  // namespace rasterfeed
