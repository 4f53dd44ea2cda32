#pragma once

#include <array>

#include "common/base/wire.h"

/// What the two probe programs tell `rasterfeed doctor`. Each answer is its own packet, so those that came before a
/// crash or a hang still count.
namespace rasterfeed::probe {

using Uuid = std::array<std::uint8_t, 16>;

struct Gpu {
  std::string name;
  Uuid uuid{};
  int capability = 0;  ///< 75 for 7.5.
};

struct CudaList {
  int driver_version = 0;  ///< 13000 for CUDA 13.0, and 0 if there is no driver.
  int runtime_version = 0;
  std::string error;
  std::uint32_t finds_none = 0;  ///< The error is only that there is no GPU.
  std::vector<Gpu> gpus;
};

enum class EglKind { software, nvidia, other };

struct EglDevice {
  EglKind kind = EglKind::other;
  Uuid uuid{};  ///< Zeros if the driver does not say without a context.
};

/// `list` is answered by a CudaList, or by the EglDevices. For a GPU, the CUDA probe answers with Trials of a context,
/// a kernel, pinning and sharing, and the GL probe with Trials of drawing, its way to the ring and its direct way.
/// `software` is answered by one Trial.
struct Question {
  static constexpr int list = -1;
  static constexpr int software = -2;

  int gpu = list;
  std::uint64_t shared_bytes = 0;  ///< As in Trial::shared_bytes.
};

enum class Outcome { untried, works, fails, no_answer };

struct Trial {
  Outcome outcome = Outcome::untried;
  std::string text;
  std::uint64_t shared_bytes = 0;  ///< The size of the GPU memory whose descriptor is attached.
};

}  // namespace rasterfeed::probe
