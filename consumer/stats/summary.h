#pragma once

#include "common/protocol/report.h"
#include "consumer/stats/gpus.h"

namespace rasterfeed {

/// Shares of the time are from 0 to 1, and `cores` is CPU time over wall time.
struct TrainerSummary {
  TrainerReport now;
  double samples_per_second = 0;
  double waiting = 0;
  double draining = 0;  ///< The share of the time that the drain threads work.
  double cores = 0;
  double reused = 0;  ///< The share of its samples that were copied from another trainer's.
  double direct = 0;
  double cuda = 0;  ///< Of its samples, the share that it drew itself from shapes.
  // Microseconds per sample.
  double build_us = 0, draw_us = 0, read_back_us = 0, share_us = 0, drain_us = 0, finish_us = 0;
  std::string gpu_uuid;  ///< Empty for batches on the CPU.
  std::string bottleneck;
};

/// What happened at one launcher between two of its reports.
struct Summary {
  Report now;
  double unix_time = 0;
  double seconds = 0;
  double samples_per_second = 0;
  double drawn_per_second = 0;
  double waiting = 0;  ///< For the trainer that `bottleneck` is about.
  double launcher_cores = 0;
  double renderer_cores = 0;
  double renderers_busy = 0;
  double disk_faults_per_second = 0;
  std::vector<TrainerSummary> trainers;
  Gpus gpus;
  std::string bottleneck;
};

/// If `before` comes from another launcher, the summary covers the time since this launcher started. Its bottleneck is
/// that of the stream `own`, or else of the trainer that waits most.
Summary summarise(const Report& before, const Report& now, Gpus gpus, std::uint64_t own = 0);

/// Says in one sentence what limits the trainer's speed.
std::string name_bottleneck(const Summary& feed, const TrainerSummary& trainer);

}  // namespace rasterfeed
