#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "common/os/resources.h"
#include "rasterfeed/renderers.h"

/// What a launcher tells about itself. Counts and times only grow, so two reports give rates.
namespace rasterfeed {

/// The wall-clock time of each stage of a renderer's work.
struct StageTimes {
  std::uint64_t build_ns = 0;  ///< Fields and draw lists.
  std::uint64_t draw_ns = 0;
  std::uint64_t read_back_ns = 0;  ///< From GL's memory into the host ring.
  std::uint64_t share_ns = 0;      ///< Copies to and from a pool.

  std::uint64_t total() const { return build_ns + draw_ns + read_back_ns + share_ns; }
  StageTimes& operator+=(const StageTimes& other) {
    build_ns += other.build_ns;
    draw_ns += other.draw_ns;
    read_back_ns += other.read_back_ns;
    share_ns += other.share_ns;
    return *this;
  }
};

struct Work {
  std::uint64_t drawn = 0;
  std::uint64_t drawn_direct = 0;   ///< Those of `drawn` that went straight to the trainer's GPU.
  std::uint64_t drawn_by_cuda = 0;  ///< Those of `drawn` that the trainer drew from shapes.
  std::uint64_t reused = 0;         ///< Drawn for another stream, and copied.
  StageTimes times;
};

/// What only a trainer's process knows. The launcher reads them from shared memory when asked, so they cost no
/// messages, and are current even while the trainer is stuck.
struct TrainerGauges {
  std::uint64_t samples = 0;
  std::uint64_t drain_ns = 0;
  std::uint64_t finish_ns = 0;
  /// The time spent waiting for batches. A wait subtracts the clock when it starts and adds it when it ends, so a
  /// reader that finds a negative value adds the clock itself. One word can be read without a lock, and two cannot.
  std::int64_t waited_ns = 0;
  std::uint64_t ready_samples = 0;
  std::uint64_t launcher_restarts = 0;
  std::uint64_t drain_threads = 0;
  std::uint64_t pinned = 0;
  std::array<std::uint8_t, 16> gpu{};  ///< Its UUID. Zeros for batches on the CPU.
};

struct TrainerReport {
  std::uint64_t stream = 0;
  std::int64_t process = 0;
  std::uint64_t age_ns = 0;
  ProcessUse use;
  TrainerGauges gauges;  ///< Counts and times since the trainer attached.
  Work work;
  std::uint64_t ring_bytes = 0;
  std::uint64_t slots = 0;
  std::uint64_t free_slots = 0;
};

struct RenderersReport {
  std::uint32_t count = 0;
  std::uint32_t starting = 0;
  std::uint32_t threads = 0;  ///< The jobs that the renderers run at once.
  Renderer kind = Renderer::cpu;
  std::uint32_t run_python = 0;  ///< They are Python workers, and `kind` does not apply.
  std::uint64_t restarts = 0;
  ProcessUse use;  ///< Time and page faults include those of dead renderers.
};

struct Report {
  std::string folder;
  std::int64_t process = 0;
  std::uint32_t shared = 0;  ///< Whether the launcher is a `rasterfeed serve`.
  std::uint64_t age_ns = 0;
  ProcessUse use;
  RenderersReport renderers;
  Work work;  ///< Includes the work for trainers that have left.
  std::uint64_t pool_bytes = 0;
  std::vector<TrainerReport> trainers;
};

}  // namespace rasterfeed
