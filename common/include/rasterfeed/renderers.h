#pragma once

#include <vector>

namespace rasterfeed {

enum class Renderer {
  automatic,  ///< `cuda` for batches on a GPU, `gl` if `gpus` are given, and otherwise `cpu`.
  cpu,
  gl,
  cuda,  ///< The processes only choose shapes. The trainer's own process draws them, straight into the batch.
};

/// The renderer processes that a launcher starts. The bytes are the same for every choice.
struct RendererOptions {
  Renderer kind = Renderer::automatic;
  int workers = 0;  ///< Processes. 0: one for each usable core, or for each GPU with `gl`.
  /// CUDA device numbers that `gl` may draw on, or the one on which `cuda` draws batches that go to the CPU. If empty,
  /// the trainer's GPU is used, or else GPU 0.
  std::vector<int> gpus = {};
};

}  // namespace rasterfeed
