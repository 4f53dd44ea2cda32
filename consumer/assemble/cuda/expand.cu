#include <algorithm>

#include "consumer/assemble/cuda/slots.cuh"

namespace rasterfeed::cuda {
namespace {

constexpr int threads = 128;

template <typename T>
struct alignas(sizeof(T) == 1 ? 8 : 16) Eight {
  T values[8];
};

/// Stores the first `count` of eight bytes as values, in one piece if `aligned`.
template <typename T>
__device__ void store(uint2 bytes, const std::uint32_t* table, T* to, int count, bool aligned) {
  Eight<T> eight{};
  if ((bytes.x | bytes.y) != 0) {
#pragma unroll
    for (int i = 0; i < 8; ++i) eight.values[i] = sizeof(T) == 1 ? byte_of(bytes, i) : __ldg(table + byte_of(bytes, i));
  }
  if (aligned) {
    *reinterpret_cast<Eight<T>*>(to) = eight;
    return;
  }
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    if (i < count) to[i] = eight.values[i];
  }
}

/// A thread for each tile.
template <typename T>
__global__ void expand_planar(const Runs runs, const ImageTarget image, bool aligned) {
  const int across = (image.width + tile_side - 1) / tile_side;
  const int down = (image.height + tile_side - 1) / tile_side;
  const int number = blockIdx.x * threads + threadIdx.x;
  const int channel = number / (across * down);
  if (channel >= image.channels) return;
  const int x = number % across * tile_side;
  const int y = number / across % down * tile_side;
  const Sample sample = own_sample(runs);
  const Tile tile(sample.slot, sample.directory, image, image.first_channel + channel, x / tile_side, y / tile_side);
  T* to = static_cast<T*>(image.data) + ((sample.row * image.channels + channel) * image.height + y) * image.width + x;
#pragma unroll
  for (int i = 0; i < tile_side; ++i) {
    if (y + i < image.height) store(tile.row(i), image.values, to + i * image.width, image.width - x, aligned);
  }
}

/// A thread block for each strip of 32 pixels by `rows`. It interleaves the bytes in shared memory first, so that the
/// stores are wide and consecutive.
template <typename T>
__global__ void expand_interleaved(const Runs runs, const ImageTarget image, bool aligned, int rows) {
  extern __shared__ uint2 strip[];
  const int across = (image.width + block_side - 1) / block_side;
  const int left = blockIdx.x % across * block_side;
  const int top = blockIdx.x / across * rows;
  const int channels = image.channels;
  const Sample sample = own_sample(runs);
  for (int item = threadIdx.x; item < channels * tiles_across; item += threads) {
    const int channel = item / tiles_across;
    const int x = item % tiles_across * tile_side;
    const Tile tile(sample.slot, sample.directory, image, image.first_channel + channel, (left + x) / tile_side,
                    top / tile_side);
    for (int y = 0; y < rows; ++y) {
      const uint2 bytes = tile.row(top % tile_side + y);
      auto* to = reinterpret_cast<std::uint8_t*>(strip) + (y * block_side + x) * channels + channel;
#pragma unroll
      for (int i = 0; i < 8; ++i) to[i * channels] = byte_of(bytes, i);
    }
  }
  __syncthreads();
  const int row_values = min(block_side, image.width - left) * channels;
  T* corner = static_cast<T*>(image.data) + ((sample.row * image.height + top) * image.width + left) * channels;
  for (int first = threadIdx.x * 8; first < row_values; first += threads * 8) {
    for (int y = 0; y < min(rows, image.height - top); ++y) {
      store(strip[(y * block_side * channels + first) / 8], image.values, corner + y * image.width * channels + first,
            row_values - first, aligned);
    }
  }
}

/// As many fields as fit in one launch's arguments.
struct SomeFields {
  static constexpr std::size_t capacity = 32;
  FieldTarget fields[capacity];
  int count;
};

template <typename Unit>
__device__ void copy_field(const std::byte* from, std::byte* to, unsigned bytes) {
  const unsigned first = blockIdx.x * warpSize + threadIdx.x % warpSize;
  for (unsigned i = first; i < bytes / sizeof(Unit); i += gridDim.x * warpSize) {
    reinterpret_cast<Unit*>(to)[i] = reinterpret_cast<const Unit*>(from)[i];
  }
}

/// A row of thread blocks for each sample. Each block has a warp for each field in turn, and they share its bytes.
__global__ void scatter(const Runs runs, const SomeFields targets) {
  const Sample sample = own_sample(runs);
  for (int i = threadIdx.x / warpSize; i < targets.count; i += threads / warpSize) {
    const FieldTarget field = targets.fields[i];
    std::byte* to = static_cast<std::byte*>(field.data) + sample.row * field.bytes;
    if ((reinterpret_cast<std::uintptr_t>(to) | field.bytes) % sizeof(unsigned) == 0) {
      copy_field<unsigned>(sample.record + field.offset, to, field.bytes);
    } else {
      copy_field<std::uint8_t>(sample.record + field.offset, to, field.bytes);
    }
  }
}

struct SomeJoined {
  static constexpr std::size_t capacity = 32;
  JoinedTarget targets[capacity];
};

/// A thread block for each key of each sample.
__global__ void join(const Runs runs, const SomeJoined some) {
  const Sample sample = own_sample(runs);
  const auto& [field, starts, indexed_starts, planes, batch_rows] = some.targets[blockIdx.x];
  const std::byte* from = sample.record + field.offset;
  if (starts != nullptr) from = sample.record + *reinterpret_cast<const std::uint32_t*>(from);
  const std::size_t first = starts != nullptr ? starts[sample.row] : sample.row;
  const std::size_t bytes = (starts != nullptr ? starts[sample.row + 1] - first : 1) * field.bytes;
  std::byte* to = static_cast<std::byte*>(field.data) + first * field.bytes;
  if (indexed_starts != nullptr) {
    const std::size_t row_values = field.bytes / sizeof(std::int64_t) / planes;
    const std::size_t count = bytes / sizeof(std::int64_t) / planes;
    for (std::size_t plane = 0; plane < planes; ++plane) {
      std::int64_t* const shifted = static_cast<std::int64_t*>(field.data) + (plane * batch_rows + first) * row_values;
      for (std::size_t i = threadIdx.x; i < count; i += threads) {
        const std::int64_t index = reinterpret_cast<const std::int64_t*>(from)[plane * count + i];
        shifted[i] = index < 0 ? index : index + indexed_starts[sample.row];
      }
    }
  } else if (field.bytes % sizeof(unsigned) == 0) {
    for (std::size_t i = threadIdx.x; i < bytes / sizeof(unsigned); i += threads) {
      reinterpret_cast<unsigned*>(to)[i] = reinterpret_cast<const unsigned*>(from)[i];
    }
  } else {
    for (std::size_t i = threadIdx.x; i < bytes; i += threads) to[i] = from[i];
  }
}

template <typename T>
void launch(const Runs& runs, const ImageTarget& image, cudaStream_t stream) {
  const bool aligned = image.width % tile_side == 0 && reinterpret_cast<std::uintptr_t>(image.data) % 16 == 0;
  if (!image.channels_last) {
    const int tiles = image.channels * tiles_in(image.height) * tiles_in(image.width);
    expand_planar<T><<<dim3((tiles + threads - 1) / threads, runs.rows()), threads, 0, stream>>>(runs, image, aligned);
    return;
  }
  constexpr int most_shared_bytes = 32 << 10;
  int rows = tile_side;
  while (rows * block_side * image.channels > most_shared_bytes) rows /= 2;
  const dim3 grid(blocks_in(image.width) * ((image.height + rows - 1) / rows), runs.rows());
  expand_interleaved<T><<<grid, threads, rows * block_side * image.channels, stream>>>(runs, image, aligned, rows);
}

}  // namespace

cudaError_t expand_images(const Runs& runs, const ImageTarget& target, cudaStream_t stream) {
  if (target.value_bytes == 1) launch<std::uint8_t>(runs, target, stream);
  if (target.value_bytes == 2) launch<std::uint16_t>(runs, target, stream);
  if (target.value_bytes == 4) launch<std::uint32_t>(runs, target, stream);
  return cudaGetLastError();
}

cudaError_t scatter_fields(const Runs& runs, const std::vector<FieldTarget>& targets, cudaStream_t stream) {
  for (std::size_t first = 0; first < targets.size(); first += SomeFields::capacity) {
    SomeFields some{{}, static_cast<int>(std::min(targets.size() - first, SomeFields::capacity))};
    std::copy_n(targets.data() + first, some.count, some.fields);
    // One warp would take milliseconds for a key of half a megabyte.
    std::uint32_t largest = 0;
    for (int i = 0; i < some.count; ++i) largest = std::max(largest, some.fields[i].bytes);
    const unsigned blocks = std::min(largest / 4096 + 1, 256U);
    scatter<<<dim3(blocks, runs.rows()), threads, 0, stream>>>(runs, some);
  }
  return cudaGetLastError();
}

cudaError_t join_fields(const Runs& runs, const std::vector<JoinedTarget>& targets, cudaStream_t stream) {
  for (std::size_t first = 0; first < targets.size(); first += SomeJoined::capacity) {
    SomeJoined some{};
    const auto count = static_cast<unsigned>(std::min(targets.size() - first, SomeJoined::capacity));
    std::copy_n(targets.data() + first, count, some.targets);
    join<<<dim3(count, runs.rows()), threads, 0, stream>>>(runs, some);
  }
  return cudaGetLastError();
}

}  // namespace rasterfeed::cuda
