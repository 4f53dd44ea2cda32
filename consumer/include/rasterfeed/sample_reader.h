#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "rasterfeed/augmentation.h"
#include "rasterfeed/batch.h"
#include "rasterfeed/dataset.h"

namespace rasterfeed {

/// These mean what they mean for a Loader.
struct ReadOptions {
  DType image_dtype = DType::float32;
  bool channels_last = false;
  std::vector<std::string> keys = {};
  Augmentation augment = {};
  /// Called about ten times a second while a store is built or repaired. If it throws, the call is abandoned.
  std::function<void()> while_waiting = {};
};

/// Makes a dataset's samples on the calling thread, with the bytes that a Loader gives. It starts no process, unless a
/// store needs to be built. Threads may share it, and a forked child may go on using it.
///
/// So that a shortened file is an error and not the end of the program, reading sets a handler for SIGBUS. It passes
/// other bus errors on to the handler that it found.
class RASTERFEED_API SampleReader {
 public:
  explicit SampleReader(const Dataset& dataset, ReadOptions options = {});

  /// A batch of these samples, on the CPU. The seed decides their augmentation and perturbation.
  Batch read(std::span<const std::int64_t> indices, std::uint64_t seed = 0) const;
  /// A batch of one sample.
  Batch read(std::int64_t index, std::uint64_t seed = 0) const { return read({&index, 1}, seed); }

  struct Impl;

 private:
  friend struct ReaderInternals;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace rasterfeed
