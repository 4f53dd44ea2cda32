#include "kernel.h"

namespace rasterfeed::probe {
namespace {

__global__ void invert(unsigned char* bytes, std::size_t count) {
  for (std::size_t i = threadIdx.x; i < count; i += blockDim.x) bytes[i] = ~bytes[i];
}

}  // namespace

cudaError_t invert_bytes(void* on_gpu, std::size_t count) {
  invert<<<1, 128>>>(static_cast<unsigned char*>(on_gpu), count);
  return cudaGetLastError();
}

}  // namespace rasterfeed::probe
