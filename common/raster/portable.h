#pragma once

/// The headers of this folder hold the pixels' arithmetic (docs/formats.md), for both the host and the CUDA kernels.
/// They keep to C++17, for CUDA 12 under older CMakes.
#ifdef __CUDACC__
#define RASTERFEED_PORTABLE __host__ __device__ __forceinline__
#else
#define RASTERFEED_PORTABLE inline __attribute__((always_inline))
#endif
