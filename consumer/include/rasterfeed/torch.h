#pragma once

// This adapter is header-only, so that one rasterfeed library serves every LibTorch version.
#include <ATen/ATen.h>

#include <map>

#include "rasterfeed/rollout.h"

#if __has_include(<c10/cuda/impl/cuda_cmake_macros.h>) && __has_include(<cuda_runtime_api.h>)
#include <c10/cuda/CUDAStream.h>
#define RASTERFEED_TORCH_HAS_CUDA
#endif

namespace rasterfeed {

using TorchBatch = std::map<std::string, at::Tensor>;

namespace detail {

inline at::TensorOptions options_of(const Array& array) {
  constexpr at::ScalarType types[] = {at::kByte,   at::kHalf, at::kBFloat16, at::kFloat,
                                      at::kDouble, at::kLong, at::kInt,      at::kBool};
  const auto gpu = static_cast<at::DeviceIndex>(array.device.gpu);
  return at::TensorOptions(types[static_cast<int>(array.dtype)])
      .device(array.device.is_cuda() ? at::Device(at::kCUDA, gpu) : at::Device(at::kCPU));
}

inline at::Tensor tensor_of(const Array& array) {
  // The allocation hook below made a tensor the owner of each array on the GPU.
  if (array.device.is_cuda()) return *static_cast<at::Tensor*>(array.owner.get());
  return at::from_blob(
      array.data, array.shape, array.strides, [owner = array.owner](void*) {}, options_of(array));
}

inline LoaderOptions with_torch_hooks(LoaderOptions options) {
  if (!options.device.is_cuda()) return options;
#ifdef RASTERFEED_TORCH_HAS_CUDA
  options.hooks.allocate = [](Array& array) {
    auto tensor = std::make_shared<at::Tensor>(at::empty_strided(array.shape, array.strides, options_of(array)));
    array.data = tensor->data_ptr();
    array.owner = std::move(tensor);
  };
  options.hooks.current_stream = [gpu = static_cast<at::DeviceIndex>(options.device.gpu)]() -> void* {
    return c10::cuda::getCurrentCUDAStream(gpu).stream();
  };
  return options;
#else
  throw Error(ErrorKind::input, "this program was built with a LibTorch that has no CUDA; use the device cpu");
#endif
}

inline TorchBatch tensors_of(const Batch& batch) {
  TorchBatch tensors;
  for (const Array& array : batch.arrays) tensors[array.key] = tensor_of(array);
  return tensors;
}

}  // namespace detail

/// Tensors that share the memory of a batch on the CPU, such as a LiveSampler's.
inline TorchBatch as_tensors(const Batch& batch) {
  for (const Array& array : batch.arrays) {
    if (array.device.is_cuda()) throw Error(ErrorKind::input, "the batch is on a GPU; use TorchLoader or TorchRollout");
  }
  return detail::tensors_of(batch);
}

/// An Epoch that yields tensors.
class TorchEpoch {
 public:
  std::optional<TorchBatch> next() {
    const std::optional<Batch> batch = epoch_.next();
    if (!batch) return std::nullopt;
    return detail::tensors_of(*batch);
  }

  BatchIterator<TorchEpoch> begin() const { return BatchIterator<TorchEpoch>(*this); }
  std::default_sentinel_t end() const { return {}; }

 private:
  friend class TorchLoader;
  explicit TorchEpoch(Epoch epoch) : epoch_(std::move(epoch)) {}

  Epoch epoch_;
};

/// A Loader that yields tensors. On a GPU they come from torch's allocator and are ready on torch's current stream.
class TorchLoader : private Loader {
 public:
  TorchLoader(const Dataset& dataset, LoaderOptions options)
      : Loader(dataset, detail::with_torch_hooks(std::move(options))) {}

  TorchEpoch epoch() { return TorchEpoch(Loader::epoch()); }
  using Loader::NextIndices;
  TorchEpoch batches(NextIndices next_indices) { return TorchEpoch(Loader::batches(std::move(next_indices))); }
  TorchEpoch batches(NextIndices next_indices, std::uint64_t seed, std::uint64_t epoch, std::int64_t first_batch) {
    return TorchEpoch(Loader::batches(std::move(next_indices), seed, epoch, first_batch));
  }
  BatchIterator<TorchEpoch> begin() { return epoch().begin(); }

  using Loader::end;
  using Loader::load_state;
  using Loader::set_epoch;
  using Loader::size;
  using Loader::size_for;
  using Loader::state;
  using Loader::stats;
};

/// A Rollout whose draw() returns tensors, as TorchLoader does.
class TorchRollout : public Rollout {
 public:
  explicit TorchRollout(const Dataset& dataset, LoaderOptions options = {})
      : Rollout(dataset, detail::with_torch_hooks(std::move(options))) {}

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it is meant to replace the draw() that gives arrays.
  TorchBatch draw(std::span<const Subject> subjects) { return detail::tensors_of(Rollout::draw(subjects)); }
};

}  // namespace rasterfeed
