#include "launcher/launcher.h"

#include <sys/signalfd.h>

#include <algorithm>
#include <csignal>
#include <functional>

#include "common/base/log.h"
#include "common/ipc/control_socket.h"
#include "common/ipc/launcher_folder.h"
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
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGCONT}) sigaddset(&signals, signal);
  // A blocked signal arrives even if it is ignored, as under nohup.
  if (struct sigaction now{}; ::sigaction(SIGHUP, nullptr, &now) == 0 && now.sa_handler == SIG_IGN)
    sigdelset(&signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  return Descriptor(::signalfd(-1, &signals, SFD_CLOEXEC));
}

class Launcher {
 public:
  Launcher(const LaunchOptions& options, const fs::path& folder)
      : shared_(!folder.empty()),
        automatic_(options.renderers.kind == Renderer::automatic),
        cores_(options.cores),
        budget_(options),
        folder_(LauncherFolder::claim(folder)),
        control_(ControlSocket::bind(folder_.control_address())),
        door_(SideSocket::listen(folder_.side_address())),
        supervisor_(options, folder_.path(), scheduler_, std::bind_front(&Launcher::announce, this)),
        sharing_(shared_ ? options.share_window : 0, scheduler_, supervisor_,
                 std::bind_front(&Launcher::announce, this)) {}

  void admit(SideSocket side) {
    const StreamId id = next_stream_++;
    if (!shared_ && owner_ == 0) owner_ = id;
    Trainer& trainer = trainers_.emplace(id, std::move(side)).first->second;
    trainer.side.send(encode_message(supervisor_.welcome()));
    for (const message::Notice& notice : early_notices_) trainer.side.send(encode_message(notice));
  }

  void run() {
    try {
      while (step()) {
      }
    } catch (...) {
      const Error error = current_error();
      tell_trainers(message::Fatal{error.kind(), error.what()});
      throw;
    }
  }

 private:
  bool step() {
    std::vector<int> descriptors = {signals_.get(), door_.fd()};
    supervisor_.add_descriptors(descriptors);
    for (const auto& [id, trainer] : trainers_)
      descriptors.insert(descriptors.end(), {trainer.side.fd(), trainer.exit.get()});
    const std::vector<int> readable = control_.wait(descriptors, supervisor_.is_watching() ? 250 : -1);
    const auto is_readable = [&readable](int fd) { return std::ranges::count(readable, fd) > 0; };
    if (signalfd_siginfo signal{}; is_readable(signals_.get()) && ::read(signals_.get(), &signal, sizeof signal) > 0) {
      if (signal.ssi_signo != SIGCONT) return false;
      supervisor_.resume();
    }

    // Before anything below opens a descriptor that takes a number from this list.
    std::vector<std::pair<StreamId, bool>> stirred;
    for (const auto& [id, trainer] : trainers_) {
      if (is_readable(trainer.side.fd()) || is_readable(trainer.exit.get()))
        stirred.emplace_back(id, is_readable(trainer.exit.get()));
    }
    for (int turn = 0; turn < 256; ++turn) {
      const auto packet = control_.receive();
      if (!packet) break;
      if (supervisor_.knows(packet->peer)) supervisor_.on_message(packet->peer, packet->bytes);
      if (trainers_.contains(packet->peer)) or_refuse(packet->peer, [&] { on_order(packet->peer, packet->bytes); });
    }
    supervisor_.on_readable(readable);
    for (const auto& [id, exited] : stirred) {
      if (trainers_.contains(id)) or_refuse(id, [this, stream = id] { listen_to(stream); });
      if (exited) dismiss(id);
    }
    if (is_readable(door_.fd())) open_door();
    if (now_ns() - last_tick_ns_ >= tick_ns) {
      last_tick_ns_ = now_ns();
      supervisor_.tick();
    }
    if (!reported_ && supervisor_.all_ready()) report_ready();
    scheduler_.dispatch();
    sharing_.close_spent_pools();
    trace_progress();
    return shared_ || (trainers_.contains(owner_) && !lost_sockets_);
  }

  void report_ready() {
    reported_ = true;
    if (shared_) log::info("serving at {} with {}", folder_.path().string(), supervisor_.description());
    if (!shared_ && automatic_) {
      announce({0, fmt::format("auto chose {} for {} usable core{}", supervisor_.description(), cores_,
                               cores_ == 1 ? "" : "s")});
    }
  }

  void open_door() {
    while (auto side = door_.accept()) {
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

  void listen_to(StreamId id) {
    Trainer& trainer = trainers_.at(id);
    // A few at a time, so that no peer can keep the launcher to itself.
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
    if (trainer.side.peer_closed()) dismiss(id);
  }

  void open_stream(const message::Open& open, std::vector<Descriptor> rings) {
    if (!shared_ && open.stream != owner_) fail_input("it is one trainer's own; start `rasterfeed serve` to share one");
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
    Report report{folder_.path(),     ::getpid(),           shared_,           now_ns() - start_ns_,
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

  void on_order(StreamId id, std::string_view bytes) {
    const Message message = decode_message(bytes);
    if (trainers_.at(id).rings.empty()) fail_system("a message before the ring was opened");
    if (const auto* request = std::get_if<message::Request>(&message)) return scheduler_.request(id, *request);
    if (const auto* release = std::get_if<message::Release>(&message)) return scheduler_.release(id, release->slot);
    if (const auto* cancel = std::get_if<message::Cancel>(&message)) return scheduler_.cancel(id, *cancel);
    fail_system("a message that a trainer may not send");
  }

  /// A trainer's mistake ends its own stream and nothing else.
  void or_refuse(StreamId id, const std::function<void()>& action) {
    try {
      action();
    } catch (const Error& error) {
      const std::string text = fmt::format("the launcher refused this loader: {}", error.what());
      if (shared_) log::warn("{}", text);
      trainers_.at(id).side.send(encode_message(message::Fatal{error.kind(), text}));
      dismiss(id);
    }
  }

  void dismiss(StreamId id) {
    scheduler_.remove_stream(id);
    sharing_.leave(id);
    supervisor_.close_memory(id);
    trainers_.erase(id);
  }

  void announce(const message::Notice& notice) {
    trace::mark(notice.text);
    // After a cleaner of /tmp, no new renderer can connect. A loader whose own launcher ends starts another.
    lost_sockets_ = ::access(folder_.control_address().c_str(), F_OK) != 0;
    if (shared_) log::write(notice.is_warning != 0 ? log::Level::warning : log::Level::info, notice.text);
    if (!reported_ && early_notices_.size() < most_kept_notices) early_notices_.push_back(notice);
    tell_trainers(notice);
  }

  void tell_trainers(const Message& message) const {
    for (const auto& [id, trainer] : trainers_) trainer.side.send(encode_message(message));
  }

  bool shared_;
  bool automatic_;
  int cores_;
  bool reported_ = false;
  bool lost_sockets_ = false;
  DescriptorBudget budget_;
  Descriptor signals_ = watch_signals();
  LauncherFolder folder_;
  ControlSocket control_;
  SideSocket door_;
  std::map<StreamId, Trainer> trainers_;
  StreamId owner_ = 0;
  // Far from renderers' numbers, and from those of an earlier launcher whose trainers may still be reconnecting.
  StreamId next_stream_ = (1ULL << 62) + now_ns();
  std::vector<message::Notice> early_notices_;
  std::uint64_t start_ns_ = now_ns();
  std::uint64_t last_tick_ns_ = start_ns_;
  std::uint64_t last_count_ns_ = 0;
  Scheduler scheduler_{[this](std::uint64_t peer, const Message& message) { control_.send_to(peer, message); }};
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
  launcher->admit(std::move(owner));
  launcher->run();
}

}  // namespace rasterfeed
