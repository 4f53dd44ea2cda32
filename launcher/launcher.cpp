#include "launcher/launcher.h"

#include <sys/resource.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <chrono>
#include <csignal>

#include "common/feed/control_socket.h"
#include "common/feed/launcher_folder.h"
#include "common/feed/ring.h"
#include "common/log.h"
#include "launcher/supervisor.h"

namespace rasterfeed {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t most_trainers = 128;
constexpr std::size_t most_kept_notices = 8;

Descriptor stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  return Descriptor(::signalfd(-1, &signals, SFD_CLOEXEC));
}

/// Each renderer and trainer takes several descriptors, and ZeroMQ aborts when none is left.
void allow_many_descriptors() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 8192));
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

struct Trainer {
  SideSocket side;
  Descriptor exit;  ///< Its socket stays open while a child that it forked lives.
  std::vector<Descriptor> rings = {};
};

class Launcher {
 public:
  Launcher(const LaunchOptions& options, const fs::path& folder)
      : shared_(!folder.empty()),
        automatic_(options.renderers.kind == Renderer::automatic),
        cores_(options.cores),
        folder_(LauncherFolder::claim(folder)),
        control_(ControlSocket::bind(folder_.control_address())),
        door_(shared_ ? SideSocket::listen(folder_.side_address()) : SideSocket()),
        supervisor_(options, folder_.path(), scheduler_, [this](const message::Notice& notice) { announce(notice); }) {}

  void admit(SideSocket side) {
    // Far from renderers' numbers, and from those of an earlier launcher whose trainers may still be reconnecting.
    const StreamId id = next_stream_++;
    Descriptor exit = watch_process(side.peer_process());
    Trainer& trainer = trainers_.emplace(id, Trainer{std::move(side), std::move(exit)}).first->second;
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
    if (is_readable(signals_.get())) return false;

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
    if (Clock::now() - last_tick_ >= std::chrono::seconds(1)) {
      last_tick_ = Clock::now();
      supervisor_.tick();
    }
    if (!reported_ && supervisor_.all_ready()) report_ready();
    scheduler_.dispatch();
    return shared_ || !trainers_.empty();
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
      } else if (trainers_.size() >= most_trainers) {
        const std::string text = fmt::format("this launcher already serves {} loaders; start another", most_trainers);
        side->send(encode_message(message::Fatal{ErrorKind::system, text}));
      } else {
        admit(std::move(*side));
      }
    }
  }

  void listen_to(StreamId id) {
    Trainer& trainer = trainers_.at(id);
    while (auto packet = trainer.side.receive()) {
      const Message message = decode_message(packet->bytes);
      if (std::holds_alternative<message::Ping>(message)) {
        trainer.side.send(packet->bytes);
        continue;
      }
      const auto* asked = std::get_if<message::Open>(&message);
      if (asked == nullptr || !trainer.rings.empty() || packet->descriptors.empty() || !is_valid(asked->ring)) {
        fail_system("a message that does not open a ring");
      }
      trainer.rings = std::move(packet->descriptors);
      std::vector<int> rings(trainer.rings.size());
      std::ranges::transform(trainer.rings, rings.begin(), &Descriptor::get);
      const message::Open open{id, asked->ring};
      scheduler_.add_stream(id, open.ring);
      supervisor_.open_stream(open, std::move(rings));
      trainer.side.send(encode_message(open));
    }
    if (trainer.side.peer_closed()) dismiss(id);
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
    supervisor_.close_stream(id);
    trainers_.erase(id);
  }

  void announce(const message::Notice& notice) {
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
  Descriptor signals_ = stop_signals();
  LauncherFolder folder_;
  ControlSocket control_;
  SideSocket door_;
  std::map<StreamId, Trainer> trainers_;
  StreamId next_stream_ = (1ULL << 62) + Clock::now().time_since_epoch().count();
  std::vector<message::Notice> early_notices_;
  Clock::time_point last_tick_ = Clock::now();
  Scheduler scheduler_{[this](std::uint64_t peer, const Message& message) { control_.send_to(peer, message); }};
  Supervisor supervisor_;
};

}  // namespace

void serve(const LaunchOptions& options, const fs::path& folder) {
  allow_many_descriptors();
  Launcher(options, folder).run();
}

void serve_owner(const LaunchOptions& options, SideSocket owner) {
  allow_many_descriptors();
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
