#include <cstdlib>
#include <fstream>

#include "cli/doctor/gpus.h"
#include "cli/doctor/probe_process.h"
#include "common/os/files.h"

namespace rasterfeed::cli {
namespace {

using probe::Outcome;
using probe::Question;

constexpr const char* cuda_probe = "rasterfeed-probe-cuda";
constexpr const char* gl_probe = "rasterfeed-probe-gl";

bool has_device_files() {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator("/dev", ignored)) {
    const std::string name = entry.path().filename();
    if (name.size() > 6 && name.starts_with("nvidia") && name[6] >= '0' && name[6] <= '9') return true;
  }
  return false;
}

bool has_pci_gpu() {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator("/sys/bus/pci/devices", ignored)) {
    std::string vendor, kind;
    std::ifstream(entry.path() / "vendor") >> vendor;
    std::ifstream(entry.path() / "class") >> kind;
    if (vendor == "0x10de" && kind.starts_with("0x03")) return true;  // NVIDIA; a display controller.
  }
  return false;
}

/// Returns the reason if the probe gave no list.
template <typename List>
std::string ask_for_list(const char* program, int limit_s, List& list) {
  ProbeProcess process(program, limit_s, {});
  if (const auto packet = process.next_answer()) list = wire::decode<List>(packet->bytes);
  return process.failure();
}

GpuTrials try_gpu(int gpu, bool with_gl, int limit_s) {
  GpuTrials trials;
  ProbeProcess trainer(cuda_probe, limit_s, {gpu});
  trials.context = trainer.next_trial();
  if (trials.context.outcome != Outcome::works) return trials;
  trials.kernel = trainer.next_trial();
  if (!trainer.failure().empty()) return trials;
  trials.pinning = trainer.next_trial();
  if (!with_gl) return trials;
  Descriptor memory;
  const probe::Trial sharing = trainer.failure().empty() ? trainer.next_trial(&memory) : probe::Trial{};

  ProbeProcess renderer(gl_probe, limit_s, {gpu, sharing.shared_bytes}, memory);
  trials.drawing = renderer.next_trial();
  if (trials.drawing.outcome != Outcome::works) return trials;
  trials.to_ring = renderer.next_trial();
  if (renderer.failure().empty()) trials.direct = memory ? renderer.next_trial() : sharing;
  return trials;
}

}  // namespace

GpuSurvey survey_gpus(int limit_s) {
  GpuSurvey survey{.built_with_cuda = RASTERFEED_WITH_CUDA,
                   .built_with_gl = RASTERFEED_WITH_GL,
                   .has_device_files = has_device_files(),
                   .has_pci_gpu = has_pci_gpu(),
                   .hides_gpus = std::getenv("CUDA_VISIBLE_DEVICES") != nullptr};
  if (survey.built_with_cuda) survey.cuda_failure = ask_for_list(cuda_probe, limit_s, survey.cuda);
  if (survey.built_with_gl) survey.egl_failure = ask_for_list(gl_probe, limit_s, survey.egl);
  for (const probe::Gpu& gpu : survey.cuda.gpus) {
    survey.trials.push_back(try_gpu(static_cast<int>(survey.trials.size()), may_try_gl(survey, gpu), limit_s));
  }
  // The renderer draws in software only where CUDA finds no GPU.
  if (survey.cuda.gpus.empty() && survey.built_with_gl && survey.egl_failure.empty()) {
    survey.software = ProbeProcess(gl_probe, limit_s, {Question::software}).next_trial();
  }
  return survey;
}

}  // namespace rasterfeed::cli
