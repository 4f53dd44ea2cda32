#pragma once

#include <vector>

namespace rasterfeed {

enum class Renderer { automatic, cpu, gl };

/// The renderer processes that a launcher starts. The bytes are the same for every choice.
struct RendererOptions {
  Renderer kind = Renderer::automatic;
  int workers = 0;             ///< Processes. 0: one for each usable core, or for each GPU with `gl`.
  std::vector<int> gpus = {};  ///< CUDA device numbers that `gl` may draw on. Empty: the trainer's, else number 0.
};

}  // namespace rasterfeed
