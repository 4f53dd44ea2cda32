#include "consumer/stats/meter.h"

#include <sys/mman.h>

#include "common/base/fail.h"
#include "common/base/shortage.h"
#include "common/os/clock.h"
#include "consumer/stats/formats.h"
#include "consumer/stats/query.h"

namespace rasterfeed {

Meter::Wait::Wait(Meter& meter) : meter_(meter) {
  const std::lock_guard lock(meter_.mutex_);
  ++meter_.waiters_;
  if (meter_.waiters_ == 1) std::atomic_ref(meter_.gauges_->waited_ns) -= static_cast<std::int64_t>(now_ns());
}

Meter::Wait::~Wait() {
  const std::lock_guard lock(meter_.mutex_);
  --meter_.waiters_;
  if (meter_.waiters_ == 0) std::atomic_ref(meter_.gauges_->waited_ns) += static_cast<std::int64_t>(now_ns());
}

Meter::Meter(const TrainerGauges& constants) : memory_(anonymous_memory("rasterfeed-gauges", sizeof constants)) {
  void* mapped = ::mmap(nullptr, sizeof constants, PROT_READ | PROT_WRITE, MAP_SHARED, fd(), 0);
  if (mapped == MAP_FAILED) {
    const std::string cause = errno_text();
    fail_system("cannot map shared memory ({}); {}", cause, memory_advice(sizeof constants));
  }
  gauges_ = new (mapped) TrainerGauges(constants);
}

Meter::~Meter() { ::munmap(gauges_, sizeof *gauges_); }

void Meter::attached(const fs::path& launcher, std::uint64_t stream, bool is_shared) {
  // A shared launcher has counts from before this feed attached, which the feed's first stats must leave out.
  const Report before = is_shared ? query_launcher(launcher).value_or(Report{}) : Report{};
  const std::lock_guard lock(mutex_);
  if (stream_ != 0) ++(*this)[&TrainerGauges::launcher_restarts];
  launcher_ = launcher;
  stream_ = stream;
  older_ = newer_ = before;
}

std::string Meter::stats() {
  constexpr std::uint64_t shortest_ns = 1'000'000'000;
  Gpus gpus = read_gpus();
  std::unique_lock lock(mutex_);
  const fs::path launcher = launcher_;
  lock.unlock();
  const std::optional<Report> now = launcher.empty() ? std::nullopt : query_launcher(launcher);
  if (!now) {
    Summary silence = summarise({}, {}, std::move(gpus));
    silence.bottleneck = "The launcher is the bottleneck: it is starting, or gives no answer.";
    return as_json(silence);
  }
  lock.lock();
  if (now->age_ns >= newer_.age_ns + shortest_ns) older_ = std::exchange(newer_, *now);
  return as_json(summarise(older_, *now, std::move(gpus), stream_));
}

}  // namespace rasterfeed
