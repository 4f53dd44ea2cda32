#include "consumer/stats/formats.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "common/base/fail.h"
#include "common/protocol/renderer_traits.h"

namespace rasterfeed {
namespace {

using Json = nlohmann::ordered_json;

/// A number to three decimals. Whole ones have no point, so that readers get counts and ids as integers.
Json json_number(double number) {
  const double rounded = std::round(number * 1000) / 1000;
  const bool is_whole = rounded == std::trunc(rounded) && std::abs(rounded) < 1e18;
  return is_whole ? Json(static_cast<std::int64_t>(rounded)) : Json(rounded);
}

/// One list of these produces both JSON and CSV, so that the two cannot drift apart.
struct Metric {
  Metric(std::string_view name, std::optional<double> number)
      : name(name), value(number ? json_number(*number) : Json()) {}
  Metric(std::string_view name, std::string_view text) : name(name), value(one_line(text)) {}

  std::string csv() const {
    if (value.is_string()) return csv_cell(value.get<std::string>());
    return value.is_null() ? "" : value.dump();
  }

  std::string name;
  Json value;
};
using Metrics = std::vector<Metric>;

double ring_fill(const TrainerReport& trainer) {
  return trainer.slots > 0 ? 1 - static_cast<double>(trainer.free_slots) / static_cast<double>(trainer.slots) : 0;
}

std::string_view renderer_name(const Report& report) {
  return report.renderers.run_python != 0 ? "python" : traits_of(report.renderers.kind).name;
}

Metrics metrics_of(const Summary& feed) {
  const Report& now = feed.now;
  return {{"version", stats_version},
          {"time", feed.unix_time},
          {"seconds", feed.seconds},
          {"bottleneck", feed.bottleneck},
          {"samples_per_second", feed.samples_per_second},
          {"waiting", feed.waiting},
          {"drawn_per_second", feed.drawn_per_second},
          {"drawn", now.work.drawn},
          {"reused", now.work.reused},
          {"launcher", now.folder},
          {"launcher_pid", now.process},
          {"launcher_cores", feed.launcher_cores},
          {"launcher_memory_bytes", now.use.private_bytes},
          {"pool_bytes", now.pool_bytes},
          {"renderer", renderer_name(now)},
          {"renderers", now.renderers.count},
          {"renderer_restarts", now.renderers.restarts},
          {"renderers_busy", feed.renderers_busy},
          {"renderer_cores", feed.renderer_cores},
          {"renderer_cpu_seconds", static_cast<double>(now.renderers.use.cpu_ns) / 1e9},
          {"renderer_memory_bytes", now.renderers.use.private_bytes},
          {"disk_faults_per_second", feed.disk_faults_per_second},
          {"gpu_note", feed.gpus.why_none}};
}

Metrics metrics_of(const TrainerSummary& trainer) {
  const TrainerReport& now = trainer.now;
  return {{"pid", now.process},
          {"bottleneck", trainer.bottleneck},
          {"samples_per_second", trainer.samples_per_second},
          {"waiting", trainer.waiting},
          {"samples", now.gauges.samples},
          {"drawn", now.work.drawn},
          {"reused", now.work.reused},
          {"direct", trainer.direct},
          {"cuda", trainer.cuda},
          {"build_us", trainer.build_us},
          {"draw_us", trainer.draw_us},
          {"read_back_us", trainer.read_back_us},
          {"share_us", trainer.share_us},
          {"drain_us", trainer.drain_us},
          {"finish_us", trainer.finish_us},
          {"ring_fill", ring_fill(now)},
          {"ring_slots", now.slots},
          {"ring_bytes", now.ring_bytes},
          {"ring_pinned", now.gauges.pinned},
          {"ready_samples", now.gauges.ready_samples},
          {"launcher_restarts", now.gauges.launcher_restarts},
          {"cores", trainer.cores},
          {"memory_bytes", now.use.private_bytes},
          {"gpu_uuid", trainer.gpu_uuid}};
}

Metrics metrics_of(const GpuUse& gpu) {
  return {{"name", gpu.name},
          {"uuid", gpu.uuid},
          {"busy", gpu.busy},
          {"memory_bytes", gpu.used_bytes},
          {"total_memory_bytes", gpu.total_bytes}};
}

Json json_object(const auto& item) {
  Json object = Json::object();
  for (const Metric& metric : metrics_of(item)) object[metric.name] = metric.value;
  return object;
}

Json json_array(const auto& items) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(json_object(item));
  return array;
}

/// Each cell follows a comma. Without an item, the cells are empty.
template <typename Item>
std::string csv_cells(const Item* item) {
  std::string text;
  for (const Metric& metric : metrics_of(item != nullptr ? *item : Item{}))
    text += "," + (item != nullptr ? metric.csv() : "");
  return text;
}

/// The trainer's own GPU, or else the busiest.
const GpuUse* gpu_for(const Summary& feed, const TrainerSummary* trainer) {
  const auto chosen = std::ranges::max_element(feed.gpus.all, {}, [trainer](const GpuUse& gpu) {
    return std::pair(trainer != nullptr && gpu.uuid == trainer->gpu_uuid, gpu.busy);
  });
  return chosen != feed.gpus.all.end() ? &*chosen : nullptr;
}

std::string mib(std::optional<double> bytes) { return bytes ? fmt::format("{:.0f} MiB", *bytes / (1 << 20)) : "?"; }
std::string percent(std::optional<double> share) { return share ? fmt::format("{:.0f}%", 100 * *share) : "?"; }

/// A line of the human-readable view: a name, and its remarks that are not empty.
std::string view_line(std::string_view name, std::initializer_list<std::string> remarks) {
  std::string text;
  for (const std::string& remark : remarks) text += remark.empty() || text.empty() ? remark : ", " + remark;
  return text.empty() ? "" : fmt::format("{:<17} {}\n", name, text);
}

/// Figures that are mostly 0 show only when they are not.
std::string if_any(double value, fmt::format_string<double&> format) {
  return value > 0 ? fmt::format(format, value) : "";
}

std::string view_of(const TrainerSummary& trainer) {
  const TrainerReport& now = trainer.now;
  const auto share = [](std::optional<double> part) { return std::round(100 * part.value_or(0)); };
  const auto time = [](std::optional<double> microseconds) { return std::round(microseconds.value_or(0)); };
  return view_line(fmt::format("trainer {}", now.process),
                   {fmt::format("gets {:.0f} samples/s, waits {} of its time, has {} samples ready",
                                trainer.samples_per_second, percent(trainer.waiting), now.gauges.ready_samples),
                    fmt::format("uses {:.1f} cores and {}", trainer.cores, mib(now.use.private_bytes)),
                    if_any(now.gauges.launcher_restarts, "launcher restarts: {:.0f}")}) +
         view_line("  a sample takes", {if_any(time(trainer.build_us), "{:.0f} us to build"),
                                        if_any(time(trainer.draw_us), "{:.0f} us to draw"),
                                        if_any(time(trainer.read_back_us), "{:.0f} us to read back"),
                                        if_any(time(trainer.share_us), "{:.0f} us to share"),
                                        if_any(time(trainer.drain_us), "{:.0f} us to copy out of the ring"),
                                        if_any(time(trainer.finish_us), "{:.0f} us on the trainer's thread")}) +
         view_line("  of its samples", {if_any(share(trainer.cuda), "{:.0f}% are drawn with CUDA"),
                                        if_any(share(trainer.direct), "{:.0f}% are drawn straight into its GPU"),
                                        if_any(share(trainer.reused), "{:.0f}% were drawn for another trainer")}) +
         view_line("  its ring", {fmt::format("has {} of {} slots in use, takes {}", now.slots - now.free_slots,
                                              now.slots, mib(now.ring_bytes)),
                                  now.gauges.pinned != 0 ? "is pinned" : ""});
}

}  // namespace

std::string as_json(const Summary& summary) {
  Json object = json_object(summary);
  object["trainers"] = json_array(summary.trainers);
  object["gpus"] = json_array(summary.gpus.all);
  return object.dump();
}

std::string csv_cell(std::string_view text) {
  std::string quoted = text.find_first_of("=+-@") == 0 ? "\"'" : "\"";
  for (const char c : one_line(text)) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string csv_header() {
  std::string text;
  for (const auto& [prefix, metrics] : {std::pair("", metrics_of(Summary{})),
                                        {"trainer_", metrics_of(TrainerSummary{})},
                                        {"gpu_", metrics_of(GpuUse{})}}) {
    for (const Metric& metric : metrics) text += fmt::format(",{}{}", prefix, metric.name);
  }
  return text.substr(1) + '\n';
}

std::string as_csv(const Summary& summary) {
  const auto line = [&summary](const TrainerSummary* trainer) {
    return csv_cells(&summary).substr(1) + csv_cells(trainer) + csv_cells(gpu_for(summary, trainer)) + '\n';
  };
  std::string text = summary.trainers.empty() ? line(nullptr) : "";
  for (const TrainerSummary& trainer : summary.trainers) text += line(&trainer);
  return text;
}

std::string as_view(const Summary& summary) {
  const Report& now = summary.now;
  std::string text =
      view_line(fmt::format("launcher {}", now.process),
                {fmt::format("is {}, at {}", now.shared != 0 ? "shared" : "private", one_line(now.folder)),
                 fmt::format("uses {:.2f} cores and {}", summary.launcher_cores, mib(now.use.private_bytes)),
                 now.pool_bytes > 0 ? fmt::format("keeps {} of samples to share", mib(now.pool_bytes)) : ""}) +
      view_line(fmt::format("{} renderers: {}", renderer_name(now), now.renderers.count),
                {fmt::format("draw {:.0f} samples/s, are busy {} of the time", summary.drawn_per_second,
                             percent(summary.renderers_busy)),
                 fmt::format("use {:.1f} cores and {}", summary.renderer_cores, mib(now.renderers.use.private_bytes)),
                 if_any(now.renderers.restarts, "restarts: {:.0f}")});
  for (const TrainerSummary& trainer : summary.trainers) text += view_of(trainer);
  for (const GpuUse& gpu : summary.gpus.all) {
    text += fmt::format("{} ({}): busy {}, {} of {}\n", one_line(gpu.name), one_line(gpu.uuid.substr(0, 12)),
                        percent(gpu.busy), mib(gpu.used_bytes), mib(gpu.total_bytes));
  }
  if (summary.gpus.all.empty()) text += summary.gpus.why_none + '\n';
  return text + summary.bottleneck + '\n';
}

}  // namespace rasterfeed
