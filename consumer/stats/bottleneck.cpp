#include <fmt/core.h>

#include "common/protocol/renderer_traits.h"
#include "consumer/stats/summary.h"

namespace rasterfeed {
namespace {

constexpr double little_waiting = 0.05;
constexpr double saturated = 0.7;  // Hand-overs keep even the slowest stage from working all the time.

std::string busy_renderers(const Summary& feed, const TrainerSummary& trainer) {
  const RenderersReport& renderers = feed.now.renderers;
  const double working = feed.renderers_busy * renderers.threads;
  const bool starved = feed.renderer_cores < saturated * working;
  if (starved && feed.disk_faults_per_second > feed.drawn_per_second / 4) {
    return fmt::format(
        "The disk is the bottleneck: renderers read the store from it {:.0f} times a second, so set shuffle_window, or "
        "give the page cache more memory",
        feed.disk_faults_per_second);
  }
  if (const RendererTraits& traits = traits_of(renderers.kind); traits.uses_gpu) {
    if (trainer.build_us > trainer.draw_us + trainer.read_back_us)
      return fmt::format("Building draw lists for the {} renderer is the bottleneck, so give it more cores",
                         traits.name);
    return fmt::format(
        "The {} renderer's drawing is the bottleneck, so give it a GPU of its own, or use the cpu renderer",
        traits.name);
  }
  // The renderers of a trainer that draws with CUDA only choose shapes, so drawing elsewhere would not relieve them.
  const char* elsewhere = trainer.cuda > 0 ? "" : ", or draw on a GPU with cuda";
  if (starved) {
    return fmt::format("The cores are the bottleneck: {:.1f} working renderers get {:.1f} cores, so free some{}",
                       working, feed.renderer_cores, elsewhere);
  }
  const std::string shared = feed.trainers.size() > 1 ? fmt::format(" for {} trainers", feed.trainers.size()) : "";
  return fmt::format("The renderers are the bottleneck: they work {:.0f}% of the time{}, so add workers{}",
                     100 * feed.renderers_busy, shared, elsewhere);
}

std::string cause_with_python(const Summary& feed, const TrainerSummary& trainer) {
  const RenderersReport& workers = feed.now.renderers;
  if (workers.starting == workers.count) return "The Python workers are still starting";
  if (trainer.samples_per_second == 0 && feed.drawn_per_second == 0)
    return "The Python workers have finished no batch in this time";
  if (trainer.draining > trainer.waiting / 2)
    return "Unpacking batches is the bottleneck, so put fewer objects and arrays into a batch, or make batches larger";
  if (feed.renderers_busy <= saturated) {
    return fmt::format(
        "Asking too late is the bottleneck: the Python workers work only {:.0f}% of the time, so prefetch more, or "
        "make "
        "epochs or batches longer",
        100 * feed.renderers_busy);
  }
  const double working = feed.renderers_busy * workers.threads;
  if (feed.renderer_cores < saturated * working) {
    return fmt::format(
        "The Python workers are the bottleneck: {:.1f} working ones use only {:.1f} cores, so add workers if they wait "
        "for files, or else free some cores",
        working, feed.renderer_cores);
  }
  return fmt::format(
      "The Python workers are the bottleneck: a sample takes {:.0f} us, so add workers, or speed up the dataset's code",
      trainer.build_us);
}

std::string cause_of_waiting(const Summary& feed, const TrainerSummary& trainer) {
  const RenderersReport& renderers = feed.now.renderers;
  if (renderers.run_python != 0) return cause_with_python(feed, trainer);
  if (renderers.starting == renderers.count) return "The renderers are still starting";
  if (trainer.samples_per_second == 0 && feed.drawn_per_second == 0)
    return "The renderers have finished no job in this time";
  // A drain's time counts when it ends, so a very slow one shows only as a ring that stays full.
  const bool ring_is_full = trainer.now.free_slots == 0 && trainer.now.slots > 2 * std::uint64_t{renderers.threads};
  if ((trainer.draining > saturated && trainer.draining > feed.renderers_busy) ||
      (ring_is_full && feed.renderers_busy <= saturated)) {
    if (trainer.gpu_uuid.empty()) {
      return "Expanding images on the CPU is the bottleneck, so ask for a smaller dtype or for batches on a GPU, or "
             "add cores";
    }
    return trainer.now.gauges.pinned != 0
               ? "Copying to the GPU is the bottleneck, so run the trainer on that GPU's NUMA node, or draw with cuda"
               : "Copying to the GPU is the bottleneck: the ring is not pinned, so raise `ulimit -l`";
  }
  if (feed.renderers_busy > saturated) return busy_renderers(feed, trainer);
  if (feed.launcher_cores > saturated)
    return "The launcher is the bottleneck, so use larger batches, or several launchers";
  if (trainer.now.slots <= renderers.threads) {
    return fmt::format("The ring is the bottleneck: {} slots cannot keep the renderers at work, so enlarge /dev/shm",
                       trainer.now.slots);
  }
  return fmt::format(
      "Asking too late is the bottleneck: renderers work only {:.0f}% of the time, so prefetch more, or make epochs or "
      "batches longer",
      100 * feed.renderers_busy);
}

}  // namespace

std::string name_bottleneck(const Summary& feed, const TrainerSummary& trainer) {
  const double percent = 100 * trainer.waiting;
  if (trainer.waiting >= little_waiting) {
    return fmt::format("{} (the trainer waits {:.0f}% of its time).", cause_of_waiting(feed, trainer), percent);
  }
  if (trainer.samples_per_second == 0) return "The trainer is the bottleneck: it asked for no batch in this time.";
  return fmt::format("The trainer is the bottleneck: it waits for batches only {:.1f}% of its time.", percent);
}

}  // namespace rasterfeed
