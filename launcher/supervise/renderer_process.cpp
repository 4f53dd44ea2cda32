#include "launcher/supervise/renderer_process.h"

#include <fcntl.h>

#include <csignal>

#include "common/base/log.h"
#include "common/base/shortage.h"

namespace rasterfeed {

RendererProcess::RendererProcess(const RendererPlan& plan, std::uint64_t id, const std::string& folder)
    : plan_(plan), earlier_memory_kills_(out_of_memory_kills()) {
  const RendererTraits& traits = plan.traits();
  auto [own_end, child_end] = SideSocket::pair();
  side_ = std::move(own_end);
  side_.send(wire::encode(
      RendererSetup{folder, id, plan.threads, plan.gpu, plan.gpu_required, traits.concurrent_jobs, traits.uses_gpu}));
  // Drivers and the dynamic loader print their own complaints. Those are captured for the one line that the user sees.
  int pipe_ends[2];
  if (::pipe2(pipe_ends, O_CLOEXEC) != 0) fail_to_make("a pipe");
  errors_ = Descriptor(pipe_ends[0]);
  const Descriptor child_errors(pipe_ends[1]);
  ::fcntl(errors_.get(), F_SETFL, O_NONBLOCK);
  process_.emplace(helper_program(std::string(traits.program)),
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
  while (errors_) {
    const ssize_t size = ::read(errors_.get(), bytes, sizeof bytes);
    if (size == 0) errors_.reset();
    if (size <= 0) break;
    log::debug("renderer {}: {}", process_->id(), std::string_view(bytes, size));
    error_tail_.append(bytes, size);
    error_tail_.erase(0, error_tail_.size() - std::min(error_tail_.size(), kept));
  }
}

void RendererProcess::ask_to_end() const {
  if (!plan_.traits().uses_gpu) return process_->send_signal(SIGKILL);
  process_->send_signal(SIGTERM);
  process_->send_signal(SIGCONT);
}

std::string RendererProcess::describe_exit() const {
  const std::string ending = process_->exit()->text();
  const std::string lines = error_tail_.substr(0, error_tail_.find_last_not_of('\n') + 1);
  const std::string last_line = lines.substr(lines.rfind('\n') + 1);
  return last_line.empty() ? ending : fmt::format("{} ({})", ending, last_line);
}

std::optional<std::string> RendererProcess::memory_advice() const {
  const ProcessExit& exit = *process_->exit();
  const bool was_killed = exit.kind == ProcessExit::Kind::signalled && exit.code == SIGKILL;
  // The renderer inherits this process's limits. If it exceeds them, it crashes or fails to load, with no message.
  if (!was_killed) return memory_limit_advice(unknown_bytes);
  if (out_of_memory_kills() == earlier_memory_kills_) return std::nullopt;
  return "the kernel has been killing processes for lack of memory, so use fewer workers, or raise the job's limit "
         "(docker run --memory, Slurm's --mem)";
}

}  // namespace rasterfeed
