#include "consumer/stats/summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/uuid/uuid_io.hpp>
#include <chrono>
#include <tuple>

namespace rasterfeed {
namespace {

double growth(std::uint64_t before, std::uint64_t now) { return now > before ? static_cast<double>(now - before) : 0; }
double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }
double share(double part, double whole) { return std::min(ratio(part, whole), 1.0); }

std::string uuid_text(const std::array<std::uint8_t, 16>& uuid) {
  if (uuid == decltype(TrainerGauges::gpu){}) return "";
  boost::uuids::uuid known{};
  std::ranges::copy(uuid, known.begin());
  return "GPU-" + to_string(known);
}

TrainerSummary summarise(const TrainerReport& before, const TrainerReport& now) {
  const double ns = growth(before.age_ns, now.age_ns);
  const double samples = growth(before.gauges.samples, now.gauges.samples);
  const double drawn = growth(before.work.drawn, now.work.drawn);
  const double reused = growth(before.work.reused, now.work.reused);
  const double drain_ns = growth(before.gauges.drain_ns, now.gauges.drain_ns);
  const auto stage_us = [&](std::uint64_t StageTimes::*stage, double count) {
    return ratio(growth(before.work.times.*stage, now.work.times.*stage), count) / 1000;
  };
  return {.now = now,
          .samples_per_second = ratio(samples, ns / 1e9),
          .waiting = share(growth(before.gauges.waited_ns, now.gauges.waited_ns), ns),
          .draining = share(drain_ns, ns * static_cast<double>(now.gauges.drain_threads)),
          .cores = ratio(growth(before.use.cpu_ns, now.use.cpu_ns), ns),
          .reused = share(reused, drawn + reused),
          .direct = share(growth(before.work.drawn_direct, now.work.drawn_direct), drawn + reused),
          .cuda = share(growth(before.work.drawn_by_cuda, now.work.drawn_by_cuda), drawn + reused),
          .build_us = stage_us(&StageTimes::build_ns, drawn),
          .draw_us = stage_us(&StageTimes::draw_ns, drawn),
          .read_back_us = stage_us(&StageTimes::read_back_ns, drawn),
          .share_us = stage_us(&StageTimes::share_ns, drawn + reused),
          .drain_us = ratio(drain_ns, drawn + reused) / 1000,
          .finish_us = ratio(growth(before.gauges.finish_ns, now.gauges.finish_ns), samples) / 1000,
          .gpu_uuid = uuid_text(now.gauges.gpu)};
}

}  // namespace

Summary summarise(const Report& before, const Report& now, Gpus gpus, std::uint64_t own) {
  if (before.process != 0 && before.process != now.process) return summarise({}, now, std::move(gpus), own);
  const double ns = growth(before.age_ns, now.age_ns);
  Summary feed{
      .now = now,
      .unix_time = std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count(),
      .seconds = ns / 1e9,
      .drawn_per_second = ratio(growth(before.work.drawn, now.work.drawn), ns / 1e9),
      .launcher_cores = ratio(growth(before.use.cpu_ns, now.use.cpu_ns), ns),
      .renderer_cores = ratio(growth(before.renderers.use.cpu_ns, now.renderers.use.cpu_ns), ns),
      .renderers_busy = share(growth(before.work.times.total(), now.work.times.total()), ns * now.renderers.threads),
      .disk_faults_per_second =
          ratio(growth(before.renderers.use.disk_faults, now.renderers.use.disk_faults), ns / 1e9),
      .gpus = std::move(gpus),
      .bottleneck = "Nothing is slow: no trainer is attached."};
  for (const TrainerReport& trainer : now.trainers) {
    const auto earlier = std::ranges::find(before.trainers, trainer.stream, &TrainerReport::stream);
    feed.trainers.push_back(summarise(earlier != before.trainers.end() ? *earlier : TrainerReport{}, trainer));
    feed.samples_per_second += feed.trainers.back().samples_per_second;
  }
  for (TrainerSummary& trainer : feed.trainers) trainer.bottleneck = name_bottleneck(feed, trainer);
  const auto chosen = std::ranges::max_element(feed.trainers, {}, [own](const TrainerSummary& trainer) {
    return std::tuple(trainer.now.stream == own, trainer.waiting, trainer.samples_per_second);
  });
  if (chosen != feed.trainers.end()) {
    feed.bottleneck = chosen->bottleneck;
    feed.waiting = chosen->waiting;
  }
  return feed;
}

}  // namespace rasterfeed
