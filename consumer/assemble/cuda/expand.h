#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace rasterfeed::cuda {

/// Consecutive samples in a slot's copy on the GPU.
struct Run {
  const std::byte* slot;
  std::uint32_t first_record;     ///< In bytes from `slot`.
  std::uint32_t first_directory;  ///< Also in bytes from `slot`.
  std::uint32_t first_row;        ///< In the batch.
};

/// Runs that make up consecutive rows of a batch. They travel as a kernel's argument, so a batch needs no extra copy.
struct Runs {
  static constexpr int capacity = 64;
  unsigned rows() const { return end_row - runs[0].first_row; }

  Run runs[capacity];
  int count;
  std::uint32_t end_row;
  std::uint32_t record_bytes;
  std::uint32_t directory_bytes;
};

struct ImageTarget {
  void* data;
  const std::uint32_t* values;  ///< The value table, on the GPU.
  int channels, height, width;
  int value_bytes;
  bool channels_last;
  int first_channel = 0;  ///< Where its channels begin among those that the slots hold.
};

/// One key's array, and where its bytes lie in each record.
struct FieldTarget {
  void* data;
  std::uint32_t offset;  ///< A multiple of 4.
  std::uint32_t bytes;
};

/// A key that is ragged, or that indexes a ragged axis. If it is ragged, its `offset` is that of the distance to its
/// rows, and its `bytes` are those of one row.
struct JoinedTarget {
  FieldTarget field;
  const std::int64_t* starts;          ///< Where each sample's rows begin. Null if it is not ragged.
  const std::int64_t* indexed_starts;  ///< The same for the axis that it indexes, if any.
  /// More than 1 for indices whose ragged axis comes last. Each plane then has `batch_rows` values in the batch.
  std::uint32_t planes;
  std::uint32_t batch_rows;
};

/// These launch their kernels, and do not wait for them.
cudaError_t expand_images(const Runs& runs, const ImageTarget& target, cudaStream_t stream);
cudaError_t scatter_fields(const Runs& runs, const std::vector<FieldTarget>& targets, cudaStream_t stream);
cudaError_t join_fields(const Runs& runs, const std::vector<JoinedTarget>& targets, cudaStream_t stream);

}  // namespace rasterfeed::cuda
