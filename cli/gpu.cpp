#include "cli/gpu.h"

#include "common/cuda/cuda.h"

namespace rasterfeed::cli {

const void* on_host(const Array& array, std::vector<std::byte>& buffer) {
  if (!array.device.is_cuda()) return array.data;
  const cuda::DeviceScope scope(array.device.gpu);
  buffer.resize(array.bytes());
  cuda::check(cudaMemcpy(buffer.data(), array.data, buffer.size(), cudaMemcpyDeviceToHost), "read a batch back");
  return buffer.data();
}

void synchronise(Device device) {
  if (!device.is_cuda()) return;
  const cuda::DeviceScope scope(device.gpu);
  cuda::check(cudaStreamSynchronize(nullptr), "expand a batch");
}

}  // namespace rasterfeed::cli
