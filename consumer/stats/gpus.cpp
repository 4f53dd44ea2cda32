#include "consumer/stats/gpus.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>

namespace rasterfeed {
namespace {

/// NVML's few functions are declared here, so that a build needs no CUDA Toolkit for them.
class Nvml {
 public:
  static constexpr int success = 0;

  Nvml() : library_(::dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL)) {
    if (library_ == nullptr) {
      failure_ = "NVML (libnvidia-ml.so.1) is not installed, so there are no GPU figures";
    } else if (const int status = call("nvmlInit_v2"); status != success) {
      failure_ = fmt::format("NVML does not start (error {}), so there are no GPU figures; check nvidia-smi", status);
    }
  }

  const std::string& failure() const { return failure_; }

  template <typename... Arguments>
  int call(const char* name, Arguments... arguments) const {
    constexpr int function_not_found = 13;
    const auto function = reinterpret_cast<int (*)(Arguments...)>(::dlsym(library_, name));
    return function != nullptr ? function(arguments...) : function_not_found;
  }

  std::string text(const char* name, void* device) const {
    std::array<char, 97> text{};
    return call(name, device, text.data(), unsigned{text.size() - 1}) == success ? text.data() : "";
  }

 private:
  void* library_;
  std::string failure_;
};

GpuUse use_of(const Nvml& nvml, void* device) {
  GpuUse use{nvml.text("nvmlDeviceGetName", device), nvml.text("nvmlDeviceGetUUID", device)};
  struct {
    unsigned kernels, memory;
  } percent{};
  if (nvml.call("nvmlDeviceGetUtilizationRates", device, &percent) == Nvml::success) use.busy = percent.kernels / 100.0;
  struct {
    unsigned long long total, free, used;
  } bytes{};
  if (nvml.call("nvmlDeviceGetMemoryInfo", device, &bytes) == Nvml::success) {
    use.used_bytes = bytes.used;
    use.total_bytes = bytes.total;
  }
  return use;
}

}  // namespace

Gpus read_gpus() {
  static const Nvml& nvml = *new Nvml;  // Never destroyed: threads may ask during exit.
  if (!nvml.failure().empty()) return {{}, nvml.failure()};
  Gpus gpus;
  unsigned count = 0;
  nvml.call("nvmlDeviceGetCount_v2", &count);
  for (unsigned index = 0; index < count; ++index) {
    void* device = nullptr;
    if (nvml.call("nvmlDeviceGetHandleByIndex_v2", index, &device) == Nvml::success)
      gpus.all.push_back(use_of(nvml, device));
  }
  if (gpus.all.empty()) gpus.why_none = "NVML finds no GPU";
  return gpus;
}

}  // namespace rasterfeed
