#include "producer/worker/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>

#include <csignal>
#include <map>

#include "common/ipc/control_socket.h"
#include "common/ipc/launcher_folder.h"
#include "common/ipc/side_socket.h"
#include "common/os/mailbox.h"
#include "common/os/process.h"
#include "common/os/thread_pool.h"
#include "producer/worker/fill_slot.h"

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
        threads_(backend.threads()) {}

  [[noreturn]] void run() {
    control_.send(message::Hello{static_cast<std::uint32_t>(backend_.threads())});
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
      } else if (const auto* pool = std::get_if<message::OpenPool>(&message)) {
        packet->descriptors.resize(1);
        try {
          pools_[pool->pool] = std::make_shared<Ring>(std::move(packet->descriptors[0]), pool->pages);
        } catch (const Error& error) {
          const std::string text = fmt::format("a renderer draws for each trainer separately: {}", error.what());
          launcher_.send(encode_message(message::Notice{1, text}));
        }
      } else if (const auto* close = std::get_if<message::Close>(&message)) {
        streams_.erase(close->stream);
        pools_.erase(close->stream);
      }
    }
    if (launcher_.peer_closed()) leave(0);
  }

  template <typename Shared>
  std::shared_ptr<Shared> find(const std::map<StreamId, std::shared_ptr<Shared>>& open, StreamId id) {
    // The launcher sent the memory before the job, but on the other socket.
    if (!open.contains(id)) update_streams();
    return open.contains(id) ? open.at(id) : nullptr;
  }

  void start(const message::Job& job) {
    threads_.post([this, job, stream = find(streams_, job.stream),
                   pool = job.place.pool != 0 ? find(pools_, job.place.pool) : nullptr] {
      answers_.post(answer(job, stream.get(), pool.get()));
    });
  }

  Message answer(const message::Job& job, Stream* stream, const Ring* pool) {
    try {
      if (stream == nullptr) fail_system("a renderer could not open the ring; check `ulimit -n` and `ulimit -v`");
      return fill_slot(job, *stream, pool, backend_);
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
  std::map<StreamId, std::shared_ptr<const Ring>> pools_;
  Mailbox<Message> answers_;
  ThreadPool threads_;
};

}  // namespace

Stream& Stream::on_host() {
  if (!device_ring) return *this;
  const std::lock_guard lock(mutex_);
  if (!on_host_)
    on_host_ = std::make_unique<Stream>(Descriptor(::fcntl(ring.fd(), F_DUPFD_CLOEXEC, 0)), ring.shape(), Descriptor());
  return *on_host_;
}

int run_worker(const std::function<std::unique_ptr<Backend>(const RendererSetup&, const Notify&)>& make_backend) {
  SideSocket launcher{Descriptor(parent_socket_fd)};
  const auto first = launcher.receive(10'000);
  if (!first) {
    fmt::print(stderr, "the launcher starts this program itself; run `rasterfeed serve`\n");
    return 2;
  }
  // A stopped process cannot watch. This follows the spawning thread, which is the launcher's main one.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    // From the start, because a driver can take long to load and this process must not outlive its launcher.
    background_thread([] {
      pollfd closing{.fd = parent_socket_fd, .events = POLLRDHUP, .revents = 0};
      while (::poll(&closing, 1, -1) <= 0) {
      }
      leave(0);
    }).detach();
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
