#pragma once

/// The headers of this folder hold the arithmetic of docs/raster.md that both the host and the CUDA kernels compile.
/// They keep to C++17, for CUDA 12 under older CMakes.
#ifdef __CUDACC__
#define RASTERFEED_PORTABLE __host__ __device__ __forceinline__
#else
#define RASTERFEED_PORTABLE inline __attribute__((always_inline))
#endif
