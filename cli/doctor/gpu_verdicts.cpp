#include <algorithm>

#include "cli/doctor/checks.h"

namespace rasterfeed::cli {
namespace {

using enum Health;
using probe::EglDevice;
using probe::EglKind;
using probe::Outcome;

constexpr const char* repair_driver =
    "check that nvidia-smi works; if it does not, install the driver again and reboot";
constexpr const char* install_egl =
    "only the gl renderer needs it: install NVIDIA's EGL library and libegl1 (in a container, add `graphics` to "
    "NVIDIA_DRIVER_CAPABILITIES)";
constexpr const char* update_driver = "update the driver, with its EGL library and CUDA from one version";

std::string version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

bool is_unnamed_gpu(const EglDevice& device) { return device.kind == EglKind::nvidia && device.uuid == probe::Uuid{}; }

Verdict judge_driver(const GpuSurvey& survey) {
  const probe::CudaList& cuda = survey.cuda;
  const auto verdict = [](Health health, std::string finding, std::string fix = {}) {
    return Verdict{health, "driver", std::move(finding), std::move(fix)};
  };
  if (!survey.cuda_failure.empty()) return verdict(wrong, survey.cuda_failure, repair_driver);
  if (!cuda.gpus.empty() && cuda.error.empty()) {
    return verdict(ok, fmt::format("it serves CUDA {}, and this build uses {}", version_text(cuda.driver_version),
                                   version_text(cuda.runtime_version)));
  }
  if (!survey.has_device_files && cuda.gpus.empty()) {
    if (!survey.has_pci_gpu) return verdict(note, "there is no NVIDIA GPU, so batches are made on the CPU");
    return verdict(note, "the host has an NVIDIA GPU, but none is open to this process",
                   "to use it, install NVIDIA's driver, or give the container a GPU (docker run --gpus all)");
  }
  if (!survey.built_with_cuda) {
    return verdict(wrong, "there is a GPU, but this rasterfeed was built without CUDA",
                   "install the CUDA Toolkit, and build again");
  }
  if (cuda.driver_version == 0) {
    return verdict(wrong, "there is a GPU, but libcuda.so.1 does not load",
                   "install NVIDIA's driver (in a container, add `compute` to NVIDIA_DRIVER_CAPABILITIES)");
  }
  if (cuda.driver_version / 1000 < cuda.runtime_version / 1000) {
    return verdict(wrong,
                   fmt::format("it serves CUDA {}, but this build uses {}", version_text(cuda.driver_version),
                               version_text(cuda.runtime_version)),
                   fmt::format("update the driver, or build with a CUDA {} Toolkit", cuda.driver_version / 1000));
  }
  if (survey.hides_gpus && cuda.finds_none != 0) {
    return verdict(note, "CUDA_VISIBLE_DEVICES hides every GPU", "to use one, unset it, or name one that exists");
  }
  return verdict(wrong, "CUDA does not start: " + cuda.error, repair_driver);
}

std::string describe(const GpuSurvey& survey, const EglDevice& device) {
  if (device.kind == EglKind::software) return "Mesa's software renderer";
  if (device.kind == EglKind::other) return "a device that NVIDIA's driver does not serve; gl does not use it";
  if (is_unnamed_gpu(device)) return "an NVIDIA GPU, whose driver is too old to say which";
  const auto& gpus = survey.cuda.gpus;
  const auto match = std::ranges::find(gpus, device.uuid, &probe::Gpu::uuid);
  if (match == gpus.end()) return "an NVIDIA GPU that CUDA does not show; it is left alone";
  return fmt::format("cuda:{}, {}", match - gpus.begin(), match->name);
}

void judge_egl(const GpuSurvey& survey, Verdicts& verdicts) {
  const bool has_gpu = !survey.cuda.gpus.empty();
  if (!survey.built_with_gl) {
    verdicts.push_back({note, "EGL", "this rasterfeed was built without the gl renderer"});
  } else if (survey.egl_failure.find("error while loading shared libraries") != std::string::npos) {
    verdicts.push_back({note, "EGL", survey.egl_failure,
                        has_gpu ? install_egl : "only the gl renderer needs it: install that library"});
  } else if (!survey.egl_failure.empty()) {
    verdicts.push_back({wrong, "EGL", survey.egl_failure,
                        has_gpu ? install_egl : "install EGL's drivers again, or use only the cpu renderer"});
  } else if (survey.egl.empty()) {
    verdicts.push_back({note, "EGL", "it lists no device"});
  }
  for (std::size_t i = 0; i < survey.egl.size(); ++i) {
    verdicts.push_back({ok, fmt::format("EGL device {}", i), describe(survey, survey.egl[i])});
  }
}

/// For a GPU on which GL was not tried, though EGL answers.
Verdict judge_absent_gl(const GpuSurvey& survey, const probe::Gpu& gpu, const std::string& topic) {
  if (gpu.name.find("MIG") != std::string::npos) {
    return {note, topic, "a MIG instance has no OpenGL, and the cuda renderer needs none"};
  }
  if (std::ranges::any_of(survey.egl, is_unnamed_gpu)) {
    return {note, topic, "not tried, since this driver could take a GPU that CUDA_VISIBLE_DEVICES hides for this one",
            update_driver};
  }
  return {note, topic, "no EGL device is this GPU, so gl cannot draw on it", install_egl};
}

void judge_gpu(const GpuSurvey& survey, std::size_t number, Verdicts& verdicts) {
  const probe::Gpu& gpu = survey.cuda.gpus[number];
  const GpuTrials& trials = survey.trials.at(number);
  const auto topic = [number](std::string_view part) { return fmt::format("cuda:{}{}", number, part); };
  const auto judge = [&](std::string_view part, const probe::Trial& trial, const std::string& if_it_works,
                         std::string_view cost, const std::string& fix) {
    if (trial.outcome == Outcome::works) verdicts.push_back({ok, topic(part), if_it_works});
    if (trial.outcome == Outcome::fails) verdicts.push_back({wrong, topic(part), trial.text + std::string(cost), fix});
    if (trial.outcome == Outcome::no_answer) verdicts.push_back({wrong, topic(part), trial.text, repair_driver});
  };
  const std::string card = fmt::format("{}, capability {}.{}", gpu.name, gpu.capability / 10, gpu.capability % 10);
  const bool is_cuda_13 = survey.cuda.runtime_version >= 13000;
  if (gpu.capability < (is_cuda_13 ? 75 : 60)) {
    verdicts.push_back({wrong, topic(""), card + ", is too old for this build",
                        gpu.capability >= 60 ? "build with a CUDA 12 Toolkit" : "make batches on the CPU"});
  } else {
    judge("", trials.context, card, "", "see in nvidia-smi whether another process fills the GPU or holds it alone");
    judge(" kernel", trials.kernel, "this build's kernels run, so the cuda renderer can draw here",
          ", so no batch can be made on this GPU",
          fmt::format("build with -DCMAKE_CUDA_ARCHITECTURES={}, or update the driver to CUDA {}", gpu.capability,
                      version_text(survey.cuda.runtime_version)));
  }
  if (trials.context.outcome != Outcome::works) return;
  judge(" pinning", trials.pinning, "rings can be pinned", ", so copies are staged and slower",
        "raise `ulimit -l`, and give /dev/shm room (docker run --ulimit memlock=-1 --shm-size=1g)");
  if (!survey.built_with_gl || !survey.egl_failure.empty()) return;
  if (!may_try_gl(survey, gpu)) verdicts.push_back(judge_absent_gl(survey, gpu, topic(" GL")));
  judge(" GL", trials.drawing, "in hardware: " + trials.drawing.text, "", update_driver);
  judge(" gl to ring", trials.to_ring, "CUDA copies out what GL draws", ", so gl reads back slowly", update_driver);
  judge(" gl direct", trials.direct, "GL shares a trainer's GPU memory", ", so gl goes through the host",
        update_driver);
}

void judge_software(const probe::Trial& trial, Verdicts& verdicts) {
  if (trial.outcome == Outcome::works) {
    verdicts.push_back({note, "GL", fmt::format("in software: {}; the cpu renderer is much faster", trial.text)});
  }
  if (trial.outcome == Outcome::fails) verdicts.push_back({note, "GL", trial.text});
  if (trial.outcome == Outcome::no_answer) {
    verdicts.push_back({wrong, "GL", trial.text, "install Mesa again, or use only the cpu renderer"});
  }
}

}  // namespace

bool may_try_gl(const GpuSurvey& survey, const probe::Gpu& gpu) {
  const auto is_nvidia = [](const EglDevice& device) { return device.kind == EglKind::nvidia; };
  // Without a UUID from EGL, only a context on a GPU shows which one it is.
  if (std::ranges::any_of(survey.egl, is_unnamed_gpu)) {
    return !survey.hides_gpus || std::ranges::count_if(survey.egl, is_nvidia) == std::ssize(survey.cuda.gpus);
  }
  return std::ranges::count(survey.egl, gpu.uuid, &EglDevice::uuid) > 0;
}

Verdicts judge_gpus(const GpuSurvey& survey) {
  Verdicts verdicts = {judge_driver(survey)};
  judge_egl(survey, verdicts);
  for (std::size_t number = 0; number < survey.cuda.gpus.size(); ++number) judge_gpu(survey, number, verdicts);
  judge_software(survey.software, verdicts);
  return verdicts;
}

}  // namespace rasterfeed::cli
