// rasterfeed-probe-cuda: tries what a trainer needs of CUDA. It is a process of its own, because a driver can crash it.
#include "common/cuda/cuda.h"

#include <poll.h>

#include <algorithm>

#include "answers.h"
#include "common/ipc/ring.h"
#include "kernel.h"

namespace rasterfeed::probe {
namespace {

/// Makes no context.
CudaList list_gpus() {
  CudaList list{.runtime_version = CUDART_VERSION};
  cudaDriverGetVersion(&list.driver_version);
  int count = 0;
  cudaError_t status = cudaGetDeviceCount(&count);
  for (int device = 0; status == cudaSuccess && device < count; ++device) {
    cudaDeviceProp properties{};
    status = cudaGetDeviceProperties(&properties, device);
    if (status != cudaSuccess) break;
    list.gpus.push_back(
        {properties.name, cuda::uuid_of(device).value_or(Uuid{}), 10 * properties.major + properties.minor});
  }
  if (status != cudaSuccess) list.error = cudaGetErrorString(status);
  list.finds_none = status == cudaErrorNoDevice;
  return list;
}

void copy_there_and_back(void* on_gpu, std::byte* on_host) {
  const std::vector<std::byte> sent = pattern();
  cuda::check(cudaMemcpy(on_gpu, sent.data(), sent.size(), cudaMemcpyHostToDevice), "copy to the GPU");
  cuda::check(cudaMemcpy(on_host, on_gpu, sent.size(), cudaMemcpyDeviceToHost), "copy from the GPU");
  if (!std::equal(sent.begin(), sent.end(), on_host)) fail_system("bytes came back from the GPU changed");
}

/// `on_gpu` must hold the pattern.
std::string run_a_kernel(void* on_gpu) {
  const std::vector<std::byte> sent = pattern();
  std::vector<std::byte> received(sent.size());
  cuda::check(invert_bytes(on_gpu, sent.size()), "launch a kernel");
  cuda::check(cudaMemcpy(received.data(), on_gpu, received.size(), cudaMemcpyDeviceToHost), "finish a kernel");
  if (!std::ranges::equal(sent, received, [](std::byte before, std::byte after) { return after == ~before; })) {
    fail_system("a kernel gave a wrong result");
  }
  return {};
}

/// The ring is larger than the usual `ulimit -l` of 8 MiB, as real rings are.
std::string pin_a_ring(void* on_gpu) {
  const auto ring = Ring::create({.slots = 1, .slot_bytes = 16 << 20}, "");
  if (!ring) fail_system("/dev/shm has no room for a ring");
  const cuda::Pinning pinning = cuda::try_to_pin(ring->all_slots());
  if (!pinning) fail_system("the driver would not pin a ring");
  copy_there_and_back(on_gpu, ring->all_slots().data());
  return {};
}

void answer(const SideSocket& doctor, const SideSocket::Packet& packet) {
  const int device = wire::decode<Question>(packet.bytes).gpu;
  if (device == Question::list) {
    doctor.send(wire::encode(list_gpus()));
    return;
  }
  std::vector<std::byte> on_host(pattern().size());
  std::optional<cuda::DeviceScope> scope;
  cuda::Memory on_gpu(nullptr, cudaFree);
  const Trial context = attempt([&] {
    scope.emplace(device);
    on_gpu = cuda::allocate(on_host.size());
    copy_there_and_back(on_gpu.get(), on_host.data());
    return "";
  });
  doctor.send(wire::encode(context));
  if (context.outcome != Outcome::works) return;
  doctor.send(wire::encode(attempt([&] { return run_a_kernel(on_gpu.get()); })));
  doctor.send(wire::encode(attempt([&] { return pin_a_ring(on_gpu.get()); })));

  std::unique_ptr<cuda::SharedMemory> shared;
  Trial sharing = attempt([&] {
    shared = cuda::SharedMemory::create(device, on_host.size());
    if (!shared) fail_system("CUDA cannot share its memory");
    copy_there_and_back(shared->data(), on_host.data());
    return "";
  });
  if (sharing.outcome != Outcome::works) {
    doctor.send(wire::encode(sharing));
    return;
  }
  sharing.shared_bytes = shared->size();
  doctor.send(wire::encode(sharing), {shared->fd()});
  // This process stands for the trainer, so it stays while the GL probe imports its memory.
  pollfd closing{.fd = doctor.fd(), .events = POLLIN, .revents = 0};
  ::poll(&closing, 1, -1);
}

}  // namespace
}  // namespace rasterfeed::probe

int main() { return rasterfeed::probe::run(rasterfeed::probe::answer); }
