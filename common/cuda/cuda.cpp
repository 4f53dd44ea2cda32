#include "common/cuda/cuda.h"

#include <cuda.h>
#include <dlfcn.h>
#include <fcntl.h>

// Linking libcuda would make the driver a requirement on machines with no GPU.
#define DRIVER(function) driver_function<decltype(function)>(#function)

namespace rasterfeed::cuda {
namespace {

template <typename Function>
Function* driver_function(const char* name) {
  static void* const library = ::dlopen("libcuda.so.1", RTLD_NOW);
  void* const function = library != nullptr ? ::dlsym(library, name) : nullptr;
  if (function == nullptr) fail_system("the NVIDIA driver lacks {}; install a current one", name);
  return reinterpret_cast<Function*>(function);
}

bool succeeded(cudaError_t status) {
  if (status != cudaSuccess) cudaGetLastError();
  return status == cudaSuccess;
}

}  // namespace

void check(cudaError_t status, const char* action) {
  if (!succeeded(status)) fail_system("CUDA could not {}: {}", action, cudaGetErrorString(status));
}

std::optional<GpuUuid> uuid_of(int device) {
  cudaDeviceProp properties{};
  if (!succeeded(cudaGetDeviceProperties(&properties, device))) return std::nullopt;
  GpuUuid uuid;
  std::memcpy(uuid.data(), &properties.uuid, uuid.size());
  return uuid;
}

DeviceScope::DeviceScope(int device) {
  static auto* const get_context = DRIVER(cuCtxGetCurrent);
  get_context(reinterpret_cast<CUcontext*>(&context_before_));
  check(cudaSetDevice(device), "select the GPU");
  cudaThreadExchangeStreamCaptureMode(&mode_before_);
}

DeviceScope::~DeviceScope() {
  static auto* const set_context = DRIVER(cuCtxSetCurrent);
  cudaThreadExchangeStreamCaptureMode(&mode_before_);
  set_context(static_cast<CUcontext>(context_before_));
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "make a stream");
  return {stream, cudaStreamDestroy};
}

Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventBlockingSync | cudaEventDisableTiming), "make an event");
  return {event, cudaEventDestroy};
}

Memory allocate(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "allocate GPU memory (lower the batch size or the prefetch depth)");
  return {memory, cudaFree};
}

Memory upload(std::span<const std::byte> bytes) {
  Memory memory = allocate(std::max<std::size_t>(bytes.size(), 1));
  const Stream stream = make_stream();
  check(cudaMemcpyAsync(memory.get(), bytes.data(), bytes.size(), cudaMemcpyHostToDevice, stream.get()), "copy");
  check(cudaStreamSynchronize(stream.get()), "copy");
  return memory;
}

Pinning try_to_pin(std::span<std::byte> memory) {
  const bool pinned = succeeded(cudaHostRegister(memory.data(), memory.size(), cudaHostRegisterDefault));
  return {pinned ? memory.data() : nullptr, cudaHostUnregister};
}

std::unique_ptr<SharedMemory> SharedMemory::create(int device, std::size_t bytes) {
  CUmemAllocationProp kind{};
  kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  kind.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  kind.location.id = device;
  std::size_t grain = 0;
  if (DRIVER(cuMemGetAllocationGranularity)(&grain, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM) != CUDA_SUCCESS) return {};

  std::unique_ptr<SharedMemory> memory(new SharedMemory);
  const std::size_t size = memory->size_ = (bytes + grain - 1) / grain * grain;
  CUmemGenericAllocationHandle handle = 0;
  if (DRIVER(cuMemCreate)(&handle, size, &kind, 0) != CUDA_SUCCESS) return {};
  int fd = -1;
  DRIVER(cuMemExportToShareableHandle)(&fd, handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
  memory->descriptor_ = Descriptor(fd);
  memory->mapped_ = DRIVER(cuMemAddressReserve)(&memory->address_, size, 0, 0, 0) == CUDA_SUCCESS &&
                    DRIVER(cuMemMap)(memory->address_, size, 0, handle, 0) == CUDA_SUCCESS;
  DRIVER(cuMemRelease)(handle);  // The mapping keeps the memory.
  const CUmemAccessDesc access{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  if (fd < 0 || !memory->mapped_ || DRIVER(cuMemSetAccess)(memory->address_, size, &access, 1) != CUDA_SUCCESS)
    return {};
  ::fcntl(fd, F_SETFD, FD_CLOEXEC);
  return memory;
}

SharedMemory::~SharedMemory() {
  if (mapped_) DRIVER(cuMemUnmap)(address_, size_);
  if (address_ != 0) DRIVER(cuMemAddressFree)(address_, size_);
}

}  // namespace rasterfeed::cuda
