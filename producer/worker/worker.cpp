#include "producer/worker/worker.h"

#include <poll.h>
#include <sys/prctl.h>

#include <csignal>
#include <map>

#include "common/feed/control_socket.h"
#include "common/feed/launcher_folder.h"
#include "common/feed/side_socket.h"
#include "common/os/mailbox.h"
#include "common/os/process.h"
#include "common/os/thread_pool.h"

namespace rasterfeed {
namespace {

/// A renderer holds nothing that needs an orderly end, and a thread of it may be stuck in a driver.
[[noreturn]] void leave(int status) { ::_exit(status); }

[[noreturn]] void give_up(const SideSocket& launcher, const Error& error) {
  launcher.send(encode_message(message::Fatal{error.kind(), error.what()}));
  leave(1);
}

class Worker {
 public:
  Worker(SideSocket& launcher, const RendererSetup& setup, const LauncherFolder& folder, Backend& backend)
      : launcher_(launcher),
        backend_(backend),
        control_(ControlSocket::connect(folder.control_address(), setup.id)),
        pool_(backend.threads()) {}

  [[noreturn]] void run() {
    control_.send(message::Hello{});
    const std::array descriptors = {launcher_.fd(), answers_.fd()};
    while (true) {
      if (std::ranges::count(control_.wait(descriptors, -1), launcher_.fd()) > 0) update_streams();
      for (const Message& answer : answers_.take()) control_.send(answer);
      while (const auto packet = control_.receive()) start(std::get<message::Job>(decode_message(packet->bytes)));
    }
  }

 private:
  void update_streams() {
    while (auto packet = launcher_.receive()) {
      const Message message = decode_message(packet->bytes);
      if (const auto* open = std::get_if<message::Open>(&message)) {
        packet->descriptors.resize(2);
        try {
          streams_[open->stream] = std::make_shared<Stream>(std::move(packet->descriptors[0]), open->ring,
                                                            std::move(packet->descriptors[1]));
        } catch (const Error&) {
          // One trainer's bad ring must not end a renderer that serves others. Its jobs fail.
        }
      } else if (const auto* close = std::get_if<message::Close>(&message)) {
        streams_.erase(close->stream);
      }
    }
    if (launcher_.peer_closed()) leave(0);
  }

  void start(message::Job job) {
    // The launcher sent the ring before the job, but on the other socket.
    if (!streams_.contains(job.stream)) update_streams();
    const auto found = streams_.find(job.stream);
    pool_.post([this, job = std::move(job), stream = found == streams_.end() ? nullptr : found->second] {
      answers_.post(answer(job, stream.get()));
    });
  }

  Message answer(const message::Job& job, Stream* stream) {
    try {
      if (stream == nullptr) fail_system("a renderer could not open the ring; check `ulimit -n` and `ulimit -v`");
      const SlotLayout& layout = stream->builder().slot_layout();
      const std::size_t slot_bytes = stream->ring.shape().slot_bytes;
      if (slot_bytes < layout.least_slot_bytes()) fail_system("the ring's slots are too small for a sample");
      const std::size_t planned = std::min(job.samples.size(), layout.most_planned(slot_bytes));
      const Drawn drawn = backend_.draw(*stream, std::span(job.samples).first(planned), job.slot);
      return message::Filled{job.stream,
                             job.first,
                             job.slot,
                             std::uint32_t(planned),
                             std::uint32_t(drawn.count),
                             std::uint32_t(drawn.bytes),
                             drawn.on_device};
    } catch (const BackendLost& lost) {
      give_up(launcher_, lost);
    } catch (...) {
      const Error error = current_error();
      return message::Failed{job.stream, job.first, job.slot, error.kind(), error.what()};
    }
  }

  SideSocket& launcher_;
  Backend& backend_;
  ControlSocket control_;
  std::map<StreamId, std::shared_ptr<Stream>> streams_;
  Mailbox<Message> answers_;
  ThreadPool pool_;
};

}  // namespace

int run_worker(const std::function<std::unique_ptr<Backend>(const RendererSetup&, const Notify&)>& make_backend) {
  SideSocket launcher{Descriptor(parent_socket_fd)};
  const auto first = launcher.receive(10'000);
  if (!first) {
    fmt::print(stderr, "the launcher starts this program itself; run `rasterfeed serve`\n");
    return 2;
  }
  // From the start, because a driver can take long to load and this process must not outlive its launcher.
  std::thread([] {
    pollfd closing{.fd = parent_socket_fd, .events = POLLRDHUP, .revents = 0};
    while (::poll(&closing, 1, -1) <= 0) {
    }
    leave(0);
  }).detach();
  // A stopped process cannot watch. This follows the spawning thread, which is the launcher's main one.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    const auto setup = wire::decode<RendererSetup>(first->bytes);
    const auto folder = LauncherFolder::open(setup.folder);
    if (!folder) fail_system("{}: the launcher's folder was deleted; start the launcher again", setup.folder);
    const Notify notify = [&launcher](bool is_warning, const std::string& text) {
      launcher.send(encode_message(message::Notice{is_warning, text}));
    };
    const std::unique_ptr<Backend> backend = make_backend(setup, notify);
    Worker(launcher, setup, *folder, *backend).run();
  } catch (...) {
    give_up(launcher, current_error());
  }
}

}  // namespace rasterfeed
