#pragma once

#include <optional>
#include <string>
#include <vector>

namespace rasterfeed {

struct GpuUse {
  std::string name;
  std::string uuid;            ///< As nvidia-smi prints it.
  std::optional<double> busy;  ///< The share of the time in which a kernel ran. Not available under MIG.
  std::optional<double> used_bytes;
  std::optional<double> total_bytes;
};

struct Gpus {
  std::vector<GpuUse> all;
  std::string why_none;
};

/// From NVML, which is loaded on first use and makes no CUDA context. The launcher never calls this.
Gpus read_gpus();

}  // namespace rasterfeed
