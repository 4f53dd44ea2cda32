#include "launcher/trainer.h"

#include <algorithm>

#include "common/os/clock.h"
#include "common/os/process.h"

namespace rasterfeed {

Trainer::Trainer(SideSocket socket)
    : side(std::move(socket)), exit(watch_process(side.peer_process())), start_ns_(now_ns()) {}

void Trainer::watch_gauges(Descriptor gauges) {
  gauges_ = std::move(gauges);
  at_start_ = {.use = use_of(side.peer_process()), .gauges = read_gauges()};
  start_ns_ = now_ns();
}

TrainerGauges Trainer::read_gauges() const {
  // The memory is read and not mapped, so that a trainer cannot raise SIGBUS here by shrinking it.
  TrainerGauges gauges;
  if (::pread(gauges_.get(), &gauges, sizeof gauges, 0) != sizeof gauges) return {};
  if (gauges.waited_ns < 0) gauges.waited_ns += static_cast<std::int64_t>(now_ns());
  return gauges;
}

TrainerReport Trainer::report() const {
  TrainerReport report{.process = side.peer_process(),
                       .age_ns = now_ns() - start_ns_,
                       .use = use_of(side.peer_process()),
                       .gauges = read_gauges()};
  report.use.cpu_ns -= std::min(report.use.cpu_ns, at_start_.use.cpu_ns);
  for (const auto total : {&TrainerGauges::samples, &TrainerGauges::drain_ns, &TrainerGauges::finish_ns}) {
    report.gauges.*total -= at_start_.gauges.*total;
  }
  report.gauges.waited_ns -=
      std::clamp<std::int64_t>(at_start_.gauges.waited_ns, 0, std::max<std::int64_t>(report.gauges.waited_ns, 0));
  return report;
}

}  // namespace rasterfeed
