#include "consumer/feed/launcher_link.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "common/base/log.h"
#include "common/protocol/spec_digest.h"
#include "consumer/feed/ring_sizing.h"

namespace rasterfeed {
namespace {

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
  side.hang_up();
  if (!process) return;
  process->end(process->is_stopped() ? 0 : 2000);
  if (!folder.empty()) LauncherFolder::remove_if_stale(folder);
}

LauncherLink::LauncherLink(const LinkOptions& options, Assembler& assembler, const std::atomic<bool>& stopping)
    : timeout_s_(options.launch.job_timeout_s) {
  if (options.launcher.empty()) {
    auto [own_end, child_end] = SideSocket::pair();
    peer_.side = std::move(own_end);
    peer_.side.send(wire::encode(options.launch));
    peer_.process.emplace(helper_program("rasterfeed-launcher"), SpawnOptions{.parent_socket = child_end.fd()});
  } else {
    if (auto folder = LauncherFolder::open(options.launcher)) folder_.emplace(std::move(*folder));
    auto side = folder_ ? SideSocket::connect(folder_->side_address()) : std::nullopt;
    if (!side) throw LauncherLost{"is not running"};
    peer_.side = std::move(*side);
  }
  welcome_ = await<message::Welcome>(stopping);
  if (!folder_) {
    peer_.folder = welcome_.folder;
    auto folder = LauncherFolder::open(welcome_.folder);
    if (!folder) throw LauncherLost{"lost its folder"};
    folder_.emplace(std::move(*folder));
  }
  rings_ = make_rings(options.spec, welcome_, assembler);
  std::vector<int> descriptors = {rings_->host->fd()};
  if (rings_->device_fd >= 0) descriptors.push_back(rings_->device_fd);
  peer_.side.send(encode_message(message::Open{0, rings_->host->shape(), digest_of(options.spec)}), descriptors);
  stream_ = await<message::Open>(stopping).stream;
  control_.emplace(ControlSocket::connect(folder_->control_address(), stream_));
}

template <typename Wanted>
Wanted LauncherLink::await(const std::atomic<bool>& stopping) {
  for (int tenths = 1; !stopping; ++tenths) {
    const std::optional<Message> message = read_side(100);
    if (message && std::holds_alternative<Wanted>(*message)) return std::get<Wanted>(*message);
    if (tenths % 10 == 0) count_silent_second();
  }
  throw LauncherLost{"is no longer needed"};
}

std::optional<Message> LauncherLink::read_side(int timeout_ms) {
  const auto packet = peer_.side.receive(timeout_ms);
  if (peer_.side.peer_closed()) throw LauncherLost{peer_.process ? peer_.process->end(2000) : "has gone"};
  if (!packet) return std::nullopt;
  silent_seconds_ = 0;
  Message message = decode_message(packet->bytes);
  if (const auto* fatal = std::get_if<message::Fatal>(&message)) throw Error(fatal->kind, fatal->text);
  if (const auto* notice = std::get_if<message::Notice>(&message)) show(*notice);
  return message;
}

// Counted in wake-ups and not by the clock, so that a job which is suspended as a whole does not lose its launcher.
void LauncherLink::count_silent_second() {
  const bool frozen = peer_.process && peer_.process->is_stopped();
  if (++silent_seconds_ > (frozen ? 2 : timeout_s_)) {
    if (peer_.process) peer_.process->end();
    throw LauncherLost{frozen ? "was stopped by a signal" : fmt::format("gave no answer for {} s", timeout_s_)};
  }
  if (control_) peer_.side.send(encode_message(message::Ping{}));
}

std::vector<Message> LauncherLink::wait(int wake_fd, bool expecting) {
  const std::vector<int> readable = control_->wait(std::array{peer_.side.fd(), wake_fd}, expecting ? 1000 : -1);
  if (std::ranges::count(readable, peer_.side.fd()) > 0) read_side(0);
  std::vector<Message> messages;
  while (const auto packet = control_->receive()) messages.push_back(decode_message(packet->bytes));
  if (!messages.empty()) silent_seconds_ = 0;
  if (expecting && readable.empty() && messages.empty()) count_silent_second();
  return messages;
}

}  // namespace rasterfeed
