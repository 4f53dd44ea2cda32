#pragma once

#include <span>

#include "producer/sample/sample_builder.h"

namespace rasterfeed {

/// Usual jobs take a sixth of this. The launcher sizes jobs by their stream's mean cost, and cannot foresee a run of
/// costly samples.
inline constexpr std::uint64_t most_cpu_job_ns = 100'000'000;

/// The samples of one job, on their way into a slot. A thread may have one of these at a time.
///
/// Where the first picture can begin is known only once all ragged rows are written. So the constructor builds the
/// samples of a ragged stream at once, as many as fit, and holds on to their shapes. Others are built when asked for.
class JobSamples {
 public:
  /// Throws if the first sample is ragged and cannot be built, and OutOfRoom if it is too large for the slot.
  JobSamples(const SampleBuilder& builder, std::span<const SampleRef> samples, std::span<std::byte> slot);

  std::size_t size() const { return samples_.size(); }
  const SampleRef& operator[](std::size_t i) const { return samples_[i]; }
  /// How many records' places the records take, together with their ragged rows.
  std::size_t planned() const { return planned_; }

  /// Writes a sample's record. The shapes are valid until this thread's next call. Threads may build different samples
  /// at once.
  const ShapeList& build(std::size_t i) const;
  void build(std::size_t i, DrawList& list) const { builder_.project(samples_[i], build(i), list); }

 private:
  void build_ragged();

  const SampleBuilder& builder_;
  std::span<const SampleRef> samples_;
  std::span<std::byte> slot_;
  std::size_t planned_;
  std::span<const ShapeList> shapes_;  ///< Empty unless the stream is ragged.
};

}  // namespace rasterfeed
