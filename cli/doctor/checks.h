#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/protocol/probe.h"

namespace rasterfeed::cli {

struct Input;

enum class Health {
  ok,
  note,  ///< Worth knowing, and no fault: a machine need not have a GPU.
  wrong,
};

struct Verdict {
  Health health;
  std::string topic;
  std::string finding;
  std::string fix = {};  ///< Empty if no fix is needed, or if the finding already includes one.
};

using Verdicts = std::vector<Verdict>;

struct HostSurvey {
  int online_cores = 0;
  int usable_cores = 0;
  int cores_for_this_rank = 0;
  std::uint64_t free_shared_bytes = 0;
  std::string ring_failure;  ///< Why a small ring could not be made.
};

HostSurvey survey_host();
Verdicts judge_host(const HostSurvey& survey);

struct GpuTrials {
  probe::Trial context, pinning, drawing, to_ring, direct, kernel;
};

/// What the probes found. Judging is a separate step, so that tests can run it without the hardware.
struct GpuSurvey {
  bool built_with_cuda = true;
  bool built_with_gl = true;
  bool has_device_files = false;  ///< /dev/nvidia0 and so on. A container without GPU access lacks them.
  bool has_pci_gpu = false;
  bool hides_gpus = false;  ///< CUDA_VISIBLE_DEVICES is set.

  std::string cuda_failure;  ///< The reason why `cuda` is empty.
  probe::CudaList cuda;
  std::string egl_failure;  ///< The reason why `egl` is empty.
  std::vector<probe::EglDevice> egl;
  std::vector<GpuTrials> trials;  ///< For each of CUDA's GPUs.
  probe::Trial software;
};

/// Each step of a probe gets `limit_s`.
GpuSurvey survey_gpus(int limit_s);

/// Whether EGL has this GPU, and GL can reach it without trying one that CUDA_VISIBLE_DEVICES hides.
bool may_try_gl(const GpuSurvey& survey, const probe::Gpu& gpu);

Verdicts judge_gpus(const GpuSurvey& survey);

/// Given a config and a dataset, builds the store and draws some samples. Otherwise only inspects the files.
Verdicts judge_data(const Input& input);

}  // namespace rasterfeed::cli
