#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <optional>
#include <span>

#include "common/os/descriptor.h"
#include "common/protocol/stream_spec.h"

/// Owners of CUDA resources. The runtime is linked statically and finds the driver when first called.
namespace rasterfeed::cuda {

void check(cudaError_t status, const char* action);

/// Returns nullopt if there is no driver or no such GPU. Creates no CUDA context.
std::optional<GpuUuid> uuid_of(int device);

/// Makes `device` current, with calls that cannot disturb a graph that the trainer is capturing. It restores the
/// thread's own state, without making a context on a GPU that had none.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  DeviceScope(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  void* context_before_ = nullptr;
  cudaStreamCaptureMode mode_before_ = cudaStreamCaptureModeRelaxed;
};

using Stream = std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)>;
using Event = std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>;
using Memory = std::unique_ptr<void, decltype(&cudaFree)>;
using Pinning = std::unique_ptr<void, decltype(&cudaHostUnregister)>;

Stream make_stream();
Event make_event();  ///< Waiting on the event sleeps, and does not spin.
Memory allocate(std::size_t bytes);
/// Waits for the copy, but not for any work of the trainer's.
Memory upload(std::span<const std::byte> bytes);
Pinning try_to_pin(std::span<std::byte> memory);  ///< Empty if the driver refuses.

/// Device memory that OpenGL can import by its descriptor, also in another process.
class SharedMemory {
 public:
  /// Returns null if the driver cannot share memory.
  static std::unique_ptr<SharedMemory> create(int device, std::size_t bytes);
  SharedMemory(const SharedMemory&) = delete;
  ~SharedMemory();

  std::byte* data() const { return reinterpret_cast<std::byte*>(address_); }
  std::size_t size() const { return size_; }
  int fd() const { return descriptor_.get(); }

 private:
  SharedMemory() = default;

  unsigned long long address_ = 0;
  std::size_t size_ = 0;
  bool mapped_ = false;
  Descriptor descriptor_;
};

}  // namespace rasterfeed::cuda
