#include "consumer/locate/run_prepare.h"

#include <sys/mman.h>

#include <boost/pfr/core.hpp>
#include <memory>
#include <type_traits>
#include <utility>
#include <variant>

#include "common/base/log.h"
#include "common/base/shortage.h"
#include "common/ipc/side_socket.h"
#include "common/os/process.h"
#include "common/os/watchdog.h"
#include "common/store/contents.h"
#include "common/store/stored_file.h"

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

/// What a thread keeps between its requests.
struct Session {
  explicit Session(PrepareReplies replies) : known(std::move(replies)) {}
  Session(const Session&) = delete;
  ~Session() { own = outer; }

  static inline thread_local Session* own = nullptr;

  PrepareReplies known, given;
  std::unique_ptr<PrepareProgram> program;
  Session* outer = std::exchange(own, this);
};

/// It is the same in every process. A struct of plain values is encoded with its padding, so the rule is taken apart.
std::uint64_t hash_of(const PrepareRequest& request) {
  std::string bytes;
  const auto add = [&bytes](const auto& value) { wire::append(bytes, value); };
  boost::pfr::for_each_field(request, [&add](const auto& member) {
    if constexpr (std::is_same_v<decltype(member), const SelectionRule&>) {
      boost::pfr::for_each_field(member, add);
    } else {
      add(member);
    }
  });
  return hash_bytes(bytes.data(), bytes.size());
}

/// Each is used only once, because a second request for the same stores may mean that they are damaged.
std::optional<PrepareReply> take_reply(PrepareReplies& known, std::uint64_t key) try {
  const auto taken = known.extract(key);
  if (!taken) return std::nullopt;
  const auto reply = wire::decode<PrepareReply>(taken.mapped());
  return contents_of(reply.spec({}, 0)) == reply.contents ? std::optional(reply) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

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
  std::unique_ptr<PrepareProgram> program = Session::own != nullptr ? std::move(Session::own->program) : nullptr;
  if (!program) program = std::make_unique<PrepareProgram>();
  if (!send_request(request, program->socket)) return program->process.end(clean_up_ms);
  PrepareOutcome outcome = await_reply(request, program->socket, program->process, while_waiting);
  if (Session::own != nullptr && std::holds_alternative<PrepareReply>(outcome)) {
    Session::own->program = std::move(program);
  }
  return outcome;
}

PrepareReply ask_program(const PrepareRequest& request, const std::function<void()>& while_waiting) {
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

}  // namespace

PrepareReplies with_one_prepare_program(const std::function<void()>& open, PrepareReplies known) {
  Session session(std::move(known));
  open();
  return std::move(session.given);
}

PrepareReply run_prepare(const PrepareRequest& request, const std::function<void()>& while_waiting) {
  if (Session::own == nullptr) return ask_program(request, while_waiting);
  const std::uint64_t key = hash_of(request);
  std::optional<PrepareReply> reply = take_reply(Session::own->known, key);
  if (!reply) reply = ask_program(request, while_waiting);
  Session::own->given[key] = wire::encode(*reply);
  return *reply;
}

}  // namespace rasterfeed
