#include "consumer/locate/run_prepare.h"

#include <sys/mman.h>
#include <memory>
#include <utility>

#include <variant>

#include "common/base/log.h"
#include "common/base/shortage.h"
#include "common/ipc/side_socket.h"
#include "common/os/process.h"
#include "common/os/watchdog.h"

namespace rasterfeed {
namespace {

constexpr int clean_up_ms = 2000;

/// The reply, or what happened to the program: "was killed by signal 9".
using PrepareOutcome = std::variant<PrepareReply, std::string>;

/// A running rasterfeed-prepare, which answers requests until its socket is closed.
struct PrepareProgram {
  explicit PrepareProgram(std::pair<SideSocket, SideSocket> ends = SideSocket::pair())
      : socket(std::move(ends.first)),
        process(helper_program("rasterfeed-prepare"), {.parent_socket = ends.second.fd()}) {}
  ~PrepareProgram() {
    socket.hang_up();
    process.end(clean_up_ms);
  }

  SideSocket socket;
  Process process;
};

/// Where this thread keeps its program between requests, if it does.
thread_local std::unique_ptr<PrepareProgram>* shared_program = nullptr;

PrepareOutcome await_reply(const PrepareRequest& request, SideSocket& socket, Process& process,
                           const std::function<void()>& while_waiting) {
  Watchdog silence(request.longest_silence());
  Watchdog stop(longest_helper_stop);
  while (true) {
    const std::optional<SideSocket::Packet> packet = socket.receive(100);
    if (packet && packet->bytes != prepare_progress_packet) return wire::decode<PrepareReply>(packet->bytes);
    if (socket.peer_closed()) return process.end(clean_up_ms);
    if (while_waiting) while_waiting();
    if (packet) silence.reset();
    if (!process.is_stopped()) stop.reset();
    if (stop.expired()) {
      process.end();
      return "was stopped";
    }
    if (silence.expired()) {
      fail_system(
          "{}: the process that builds its store (process {}) has made no progress for {} s; check the disks "
          "of the data and the cache, or raise RASTERFEED_TIMEOUT",
          request.source, process.id(), request.longest_silence().count());
    }
  }
}

/// A user's importer brings along the values that it uses, which may be of any size.
bool send_request(const PrepareRequest& request, const SideSocket& socket) {
  const std::string bytes = wire::encode(request);
  if (bytes.size() <= SideSocket::most_bytes) return socket.send(bytes);
  const Descriptor file(::memfd_create("rasterfeed-request", MFD_CLOEXEC));
  if (!file) fail_to_make("a file in memory");
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t written = ::write(file.get(), rest.data(), rest.size());
    if (written < 0 && errno != EINTR)
      fail_system("{}: cannot pass on its importer ({})", request.source, errno_text());
    rest.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return socket.send(request_in_file_packet, {file.get()});
}

PrepareOutcome try_prepare(const PrepareRequest& request, const std::function<void()>& while_waiting) {
  std::unique_ptr<PrepareProgram> program = shared_program != nullptr ? std::move(*shared_program) : nullptr;
  if (!program) program = std::make_unique<PrepareProgram>();
  if (!send_request(request, program->socket)) return program->process.end(clean_up_ms);
  PrepareOutcome outcome = await_reply(request, program->socket, program->process, while_waiting);
  if (shared_program != nullptr && std::holds_alternative<PrepareReply>(outcome)) *shared_program = std::move(program);
  return outcome;
}

}  // namespace

void with_one_prepare_program(const std::function<void()>& open) {
  struct Scope {
    ~Scope() { shared_program = outer; }
    std::unique_ptr<PrepareProgram> program;
    std::unique_ptr<PrepareProgram>* outer = std::exchange(shared_program, &program);
  } scope;
  open();
}

PrepareReply run_prepare(const PrepareRequest& request, const std::function<void()>& while_waiting) {
  for (int tries = 1;; ++tries) {
    const PrepareOutcome outcome = try_prepare(request, while_waiting);
    if (const auto* reply = std::get_if<PrepareReply>(&outcome)) {
      if (!reply->error.empty()) throw Error(reply->error_kind, reply->error);
      return *reply;
    }
    const auto& ending = std::get<std::string>(outcome);
    if (tries == most_helper_tries) {
      fail_system(
          "{}: the process that builds its store {}, and {} such have failed; check that there is enough "
          "memory, and try again",
          request.source, ending, tries);
    }
    log::warn("{}: the process that builds its store {}; starting another", request.source, ending);
  }
}

}  // namespace rasterfeed
