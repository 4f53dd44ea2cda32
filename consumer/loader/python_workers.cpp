#include "consumer/loader/python_workers.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "common/base/cgroup.h"
#include "common/base/log.h"
#include "common/base/shortage.h"
#include "common/ipc/launcher_folder.h"
#include "common/ipc/side_socket.h"
#include "common/os/clock.h"
#include "common/os/cores.h"
#include "common/protocol/messages.h"
#include "common/protocol/timeout.h"
#include "consumer/stats/meter.h"

namespace rasterfeed {
namespace {

constexpr StreamId only_stream = 1;

}  // namespace

int WorkerServices::timeout_s() { return timeout_seconds(); }
std::uint64_t WorkerServices::memory_limit() { return rasterfeed::memory_limit().bytes; }
std::uint64_t WorkerServices::out_of_memory_kills() { return rasterfeed::out_of_memory_kills(); }
void WorkerServices::warn(const std::string& text) { log::write(log::Level::warning, text); }

std::vector<int> WorkerServices::cores_for_children() {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  std::thread([&mask] {
    undo_openmp_binding();
    ::sched_getaffinity(0, sizeof mask, &mask);
  }).join();
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &mask)) cores.push_back(core);
  }
  return cores;
}

struct StatsServer::Impl {
  pid_t trainer;
  std::uint64_t trainers_earlier_cpu_ns = use_of(trainer).cpu_ns;
  std::uint64_t start_ns = now_ns();
  LauncherFolder folder = LauncherFolder::claim({});
  SideSocket listener = SideSocket::listen(folder.side_address());
};

StatsServer::StatsServer(pid_t trainer) : impl_(new Impl{trainer}) {}
StatsServer::~StatsServer() = default;

std::filesystem::path StatsServer::folder() const { return impl_->folder.path(); }
int StatsServer::fd() const { return impl_->listener.fd(); }

void StatsServer::answer(TrainerReport trainer, std::span<const pid_t> workers, std::uint32_t starting,
                         std::uint64_t restarts) {
  trainer.stream = only_stream;
  trainer.process = impl_->trainer;
  trainer.age_ns = now_ns() - impl_->start_ns;
  trainer.use = use_of(impl_->trainer);
  trainer.use.cpu_ns -= std::min(trainer.use.cpu_ns, impl_->trainers_earlier_cpu_ns);
  const auto count = static_cast<std::uint32_t>(workers.size());
  Report report{.folder = folder(),
                .process = ::getpid(),
                .age_ns = trainer.age_ns,
                .use = use_of(::getpid()),
                .renderers = {count, starting, count, Renderer::cpu, 1, restarts, use_of_ended_children()},
                .work = trainer.work,
                .trainers = {trainer}};
  for (const pid_t worker : workers) report.renderers.use += use_of(worker);
  constexpr int most_ms_for_query = 200;
  while (auto side = impl_->listener.accept()) {
    if (side->peer_is_same_user() && side->receive(most_ms_for_query)) side->send(encode_message(report));
  }
}

struct StatsClient::Impl {
  Meter meter{TrainerGauges{}};
  pid_t process = ::getpid();
  fs::path folder;

  void remove_left_folder() const {
    if (!folder.empty() && ::getpid() == process) LauncherFolder::remove_if_stale(folder);
  }
};

StatsClient::StatsClient() : impl_(std::make_unique<Impl>()) {}
StatsClient::~StatsClient() { impl_->remove_left_folder(); }

void StatsClient::attach(const std::filesystem::path& folder) {
  impl_->remove_left_folder();
  impl_->folder = folder;
  impl_->meter.attached(folder, only_stream, false);
}

std::string StatsClient::stats() { return impl_->meter.stats(); }

}  // namespace rasterfeed
