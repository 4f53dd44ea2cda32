#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

namespace rasterfeed::probe {

/// Launches a kernel that inverts each byte. It is built for the same cards as the kernels that make batches, so it
/// fails where they would: on a card that this build has no code for, or whose driver cannot compile its PTX.
cudaError_t invert_bytes(void* on_gpu, std::size_t count);

}  // namespace rasterfeed::probe
