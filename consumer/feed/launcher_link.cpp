#include "consumer/feed/launcher_link.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "common/base/log.h"
#include "common/os/resources.h"
#include "consumer/feed/ring_sizing.h"

namespace rasterfeed {
namespace {

/// Logs each distinct notice once, since every loader of a process gets the same ones.
void show(const message::Notice& notice) {
  static std::mutex mutex;
  static auto* const shown = new std::set<std::string>;
  const std::lock_guard lock(mutex);
  constexpr std::size_t most_remembered = 256;  // Each death of a renderer has a text of its own.
  if (shown->size() == most_remembered) shown->clear();
  if (shown->insert(notice.text).second)
    log::write(notice.is_warning != 0 ? log::Level::warning : log::Level::info, notice.text);
}

}  // namespace

LauncherLink::Peer::~Peer() {
  constexpr int exit_ms = 5000;  // The launcher first lets its renderers finish.
  side.hang_up();
  if (!process) return;
  process->end(process->is_stopped() ? 0 : exit_ms);
  if (!folder.empty()) LauncherFolder::remove_if_stale(folder);
}

LauncherLink::LauncherLink(const LinkOptions& options, const std::atomic<bool>& stopping)
    : stopping_(stopping), timeout_s_(options.launch.job_timeout_s), folder_path_(options.launcher) {
  reserve_standard_streams();
  if (options.launcher.empty()) {
    auto [own_end, child_end] = SideSocket::pair();
    peer_.side = std::move(own_end);
    peer_.side.send(wire::encode(options.launch));
    peer_.process.emplace(helper_program("rasterfeed-launcher"), SpawnOptions{.parent_socket = child_end.fd()});
  } else {
    const std::optional<LauncherFolder> folder = LauncherFolder::open(options.launcher);
    auto side = folder ? SideSocket::connect(folder->side_address()) : std::nullopt;
    if (!side) throw LauncherLost{LinkLoss::gone, "is not running"};
    peer_.side = std::move(*side);
  }
  await<message::Welcome>();
  if (peer_.process) folder_path_ = peer_.folder = welcome_.folder;
}

void LauncherLink::open_stream(const StreamSpec& spec, Assembler& assembler) {
  control_.reset();
  rings_ = nullptr;
  rings_ = make_rings(spec, welcome_, assembler);
  std::vector<int> descriptors = {rings_->host->fd()};
  if (rings_->device_fd >= 0) descriptors.push_back(rings_->device_fd);
  peer_.side.send(encode_message(message::Open{0, rings_->host->shape(), rings_->digest}), descriptors);
  stream_ = await<message::Open>().stream;
  needs_stream_ = false;
  connect_control();
}

template <typename Wanted>
Wanted LauncherLink::await() {
  for (int tenths = 1;; ++tenths) {
    throw_if_stopping();
    const std::optional<Message> message = read_side(100);
    if (message && std::holds_alternative<Wanted>(*message)) return std::get<Wanted>(*message);
    if (tenths % 10 == 0) count_silent_second();
  }
}

// ZeroMQ never reports that it cannot connect. So one ping goes that way, and one each second over the side socket. If
// only the latter come back, the launcher is well and the fault is the control socket's.
void LauncherLink::connect_control() {
  constexpr int most_side_answers = 4;
  std::optional<LauncherFolder> folder = LauncherFolder::open(folder_path_);
  if (!folder) throw LauncherLost{LinkLoss::gone, "lost its folder"};
  folder_.emplace(std::move(*folder));
  control_.emplace(ControlSocket::connect(folder_->control_address(), stream_));
  control_->send(message::Ping{});
  int side_answers = 0;
  for (int tenths = 1; !control_->receive(); ++tenths) {
    throw_if_stopping();
    if (side_answers == most_side_answers)
      throw LauncherLost{LinkLoss::unreachable, "answers, but its control socket does not connect"};
    control_->wait(std::array{peer_.side.fd()}, 100);
    const std::optional<Message> message = read_side(0);
    if (message && std::holds_alternative<message::Ping>(*message)) ++side_answers;
    if (tenths % 10 != 0) continue;
    count_silent_second();
    peer_.side.send(encode_message(message::Ping{}));
  }
}

void LauncherLink::throw_if_stopping() const {
  if (stopping_) throw LauncherLost{LinkLoss::gone, "is no longer needed"};
}

std::optional<Message> LauncherLink::read_side(int timeout_ms) {
  const auto packet = peer_.side.receive(timeout_ms);
  if (peer_.side.peer_closed())
    throw LauncherLost{LinkLoss::gone, peer_.process ? peer_.process->end(2000) : "has gone"};
  if (!packet) return std::nullopt;
  silent_seconds_ = 0;
  Message message = decode_message(packet->bytes);
  if (const auto* fatal = std::get_if<message::Fatal>(&message)) throw Error(fatal->kind, fatal->text);
  if (const auto* notice = std::get_if<message::Notice>(&message)) show(*notice);
  if (const auto* welcome = std::get_if<message::Welcome>(&message)) {
    welcome_ = *welcome;
    needs_stream_ = true;
  }
  return message;
}

// Seconds are counted by wake-ups and not by the clock, so that a suspended training job does not lose its launcher.
void LauncherLink::count_silent_second() {
  constexpr int most_stopped_seconds = 2;
  const bool stopped = peer_.process && peer_.process->is_stopped();
  ++silent_seconds_;
  if (silent_seconds_ <= (stopped ? most_stopped_seconds : timeout_s_)) return;
  if (peer_.process) peer_.process->end();
  if (stopped) throw LauncherLost{LinkLoss::gone, "was stopped by a signal"};
  throw LauncherLost{LinkLoss::silent, fmt::format("gave no answer for {} s", timeout_s_)};
}

std::vector<Message> LauncherLink::wait(int wake_fd, bool expecting) {
  const std::vector<int> readable = control_->wait(std::array{peer_.side.fd(), wake_fd}, expecting ? 1000 : -1);
  if (std::ranges::count(readable, peer_.side.fd()) > 0) read_side(0);
  std::vector<Message> messages;
  while (const auto packet = control_->receive()) messages.push_back(decode_message(packet->bytes));
  if (!messages.empty()) silent_seconds_ = 0;
  if (expecting && readable.empty() && messages.empty()) {
    count_silent_second();
    control_->send(message::Ping{});  // Use the requests' socket, so that an answer shows that it works.
  }
  std::erase_if(messages, [](const Message& message) { return std::holds_alternative<message::Ping>(message); });
  return messages;
}

}  // namespace rasterfeed
