#include "producer/worker/worker.h"

#include <fcntl.h>

#include <map>

#include "common/base/shortage.h"
#include "common/ipc/control_socket.h"
#include "common/ipc/launcher_folder.h"
#include "common/ipc/side_socket.h"
#include "common/os/mailbox.h"
#include "common/os/process.h"
#include "common/os/thread_pool.h"
#include "producer/worker/fill_slot.h"
#include "producer/worker/shutdown.h"

namespace rasterfeed {
namespace {

[[noreturn]] void give_up(const SideSocket& launcher, const Error& error) {
  launcher.send(encode_message(message::Fatal{error.kind(), error.what()}));
  finish_and_exit(1);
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
        open_stream(*open, std::move(packet->descriptors));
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
        unopened_.erase(close->stream);
        pools_.erase(close->stream);
      }
    }
    if (launcher_.peer_closed()) finish_and_exit(0);
  }

  /// One trainer's bad ring must not end a renderer that serves others, so only that stream's jobs fail.
  void open_stream(const message::Open& open, std::vector<Descriptor> rings) {
    try {
      // The kernel drops the descriptors for which this process has no room.
      if (rings.empty()) fail_to_make("a descriptor", EMFILE);
      rings.resize(2);
      streams_[open.stream] = std::make_shared<Stream>(std::move(rings[0]), open.ring, std::move(rings[1]));
    } catch (...) {
      unopened_[open.stream] = current_error().what();
    }
  }

  template <typename Shared>
  std::shared_ptr<Shared> find(const std::map<StreamId, std::shared_ptr<Shared>>& open, StreamId id) {
    // The launcher sent the memory before the job, but on the other socket.
    if (!open.contains(id)) update_streams();
    return open.contains(id) ? open.at(id) : nullptr;
  }

  void start(const message::Job& job) {
    std::shared_ptr<Stream> stream = find(streams_, job.stream);
    if (!stream) {
      const auto why = unopened_.find(job.stream);
      const std::string text =
          "a renderer could not open the ring: " + (why != unopened_.end() ? why->second : "it never got it");
      return control_.send(
          message::Failed{job.stream, job.first, job.slot, ErrorKind::system, text, message::FailureCause::ring});
    }
    threads_.post(
        [this, job, stream = std::move(stream), pool = job.place.pool != 0 ? find(pools_, job.place.pool) : nullptr] {
          answers_.post(answer(job, *stream, pool.get()));
        });
  }

  Message answer(const message::Job& job, Stream& stream, const Ring* pool) {
    try {
      const RunningJob running;
      return fill_slot(job, stream, pool, backend_);
    } catch (const StreamFailure& failure) {
      return message::Failed{job.stream, job.first, job.slot, failure.kind(), failure.what(), failure.cause};
    } catch (const OutOfRoom& shortage) {
      return message::Failed{job.stream,
                             job.first,
                             job.slot,
                             shortage.kind(),
                             shortage.what(),
                             message::FailureCause::slot_size,
                             shortage.room_to_try()};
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
  std::map<StreamId, std::string> unopened_;  ///< Why these streams' rings could not be opened.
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
  const SideSocket::Packet first = launcher.receive_first("serve");
  try {
    const auto setup = wire::decode<RendererSetup>(first.bytes);
    end_with_launcher(setup.uses_gpu);  // This comes first, because a driver can take long to load.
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
