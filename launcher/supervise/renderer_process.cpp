#include "launcher/supervise/renderer_process.h"

#include <fcntl.h>

#include "common/base/log.h"

namespace rasterfeed {

RendererProcess::RendererProcess(const RendererPlan& seat, std::uint64_t id, const std::string& folder) {
  auto [own_end, child_end] = SideSocket::pair();
  side_ = std::move(own_end);
  side_.send(wire::encode(
      RendererSetup{folder, id, seat.threads, seat.gpu, seat.gpu_required, seat.traits().concurrent_jobs}));
  // Drivers and the dynamic loader print their own complaints. Those are kept for the one line that the user sees.
  int pipe_ends[2];
  if (::pipe2(pipe_ends, O_CLOEXEC) != 0) fail_system("cannot make a pipe ({}); raise `ulimit -n`", errno_text());
  errors_ = Descriptor(pipe_ends[0]);
  const Descriptor child_errors(pipe_ends[1]);
  ::fcntl(errors_.get(), F_SETFL, O_NONBLOCK);
  process_.emplace(helper_program(std::string(seat.traits().program)),
                   SpawnOptions{.parent_socket = child_end.fd(), .error_output = child_errors.get()});
}

std::vector<message::Notice> RendererProcess::listen() {
  read_errors();
  std::vector<message::Notice> notices;
  while (const auto packet = side_.receive()) {
    Message message = decode_message(packet->bytes);
    if (auto* notice = std::get_if<message::Notice>(&message)) notices.push_back(std::move(*notice));
    if (auto* fatal = std::get_if<message::Fatal>(&message)) fatal_ = std::move(*fatal);
  }
  return notices;
}

void RendererProcess::read_errors() {
  constexpr std::size_t kept = 400;
  char bytes[4096];
  ssize_t size = 0;
  while (errors_ && (size = ::read(errors_.get(), bytes, sizeof bytes)) > 0) {
    log::debug("renderer {}: {}", process_id(), std::string_view(bytes, size));
    error_tail_.append(bytes, size);
    error_tail_.erase(0, error_tail_.size() - std::min(error_tail_.size(), kept));
  }
  if (size == 0) errors_.reset();
}

std::string RendererProcess::end() {
  constexpr int exit_ms = 200;
  const std::string ending = process_->end(has_gone() ? exit_ms : 0);
  read_errors();
  if (fatal_) return "failed: " + fatal_->text;
  error_tail_.erase(error_tail_.find_last_not_of('\n') + 1);
  const std::string last_line = error_tail_.substr(error_tail_.rfind('\n') + 1);
  return last_line.empty() ? ending : fmt::format("{} ({})", ending, last_line);
}

}  // namespace rasterfeed
