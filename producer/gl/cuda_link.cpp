#include "producer/gl/cuda_link.h"

#include "common/cuda/cuda.h"

namespace rasterfeed::gl {
namespace {

class SharedBuffer : public CopiedBuffer {
 public:
  SharedBuffer(int device, std::unique_ptr<cuda::SharedMemory> memory, Buffer buffer)
      : device_(device), memory_(std::move(memory)), buffer_(std::move(buffer)) {}

  const Buffer& buffer() const override { return buffer_; }

  void copy_out(std::size_t offset, std::span<std::byte> to) override {
    copy(to.data(), memory_->data() + offset, to.size(), cudaMemcpyDeviceToHost);
  }

  std::span<std::byte> staging() override {
    if (!staging_) {
      const cuda::DeviceScope scope(device_);
      void* memory = nullptr;
      if (cudaHostAlloc(&memory, memory_->size(), cudaHostAllocDefault) != cudaSuccess) return {};
      staging_.reset(memory);
    }
    return {static_cast<std::byte*>(staging_.get()), memory_->size()};
  }

  void copy_in(std::size_t bytes) override { copy(memory_->data(), staging_.get(), bytes, cudaMemcpyHostToDevice); }

 private:
  void copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind way) {
    const cuda::DeviceScope scope(device_);
    cuda::check(cudaMemcpyAsync(to, from, bytes, way, stream_.get()), "copy between GL and the host");
    cuda::check(cudaEventRecord(copied_.get(), stream_.get()), "record an event");
    cuda::check(cudaEventSynchronize(copied_.get()), "copy between GL and the host");
  }

  int device_;
  std::unique_ptr<cuda::SharedMemory> memory_;
  Buffer buffer_;
  std::unique_ptr<void, decltype(&cudaFreeHost)> staging_{nullptr, cudaFreeHost};
  cuda::Stream stream_ = cuda::make_stream();
  cuda::Event copied_ = cuda::make_event();
};

}  // namespace

std::optional<GpuUuid> find_gpu(int device) { return cuda::uuid_of(device); }

std::string pci_address(int device) {
  cudaDeviceProp gpu{};
  if (!find_gpu(device) || cudaGetDeviceProperties(&gpu, device) != cudaSuccess) return {};
  return fmt::format("{:04x}:{:02x}:{:02x}.0", gpu.pciDomainID, gpu.pciBusID, gpu.pciDeviceID);
}

std::shared_ptr<void> pin_for_copies(int device, std::span<std::byte> ring) {
  const cuda::DeviceScope scope(device);
  return {cuda::try_to_pin(ring).release(), [device](void* pinned) {
            if (pinned != nullptr && cudaSetDevice(device) == cudaSuccess) cudaHostUnregister(pinned);
          }};
}

std::unique_ptr<CopiedBuffer> CopiedBuffer::create(int device, std::size_t bytes) {
  const cuda::DeviceScope scope(device);
  auto memory = cuda::SharedMemory::create(device, bytes);
  auto buffer = memory ? Buffer::import(memory->fd(), memory->size()) : std::nullopt;
  if (!buffer) return nullptr;
  return std::make_unique<SharedBuffer>(device, std::move(memory), std::move(*buffer));
}

}  // namespace rasterfeed::gl
