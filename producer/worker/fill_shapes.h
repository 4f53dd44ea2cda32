#pragma once

#include "producer/worker/worker.h"

namespace rasterfeed {

/// Like Backend::draw(), for a stream whose trainer draws with CUDA. Every kind of renderer process can do it.
DrawResult fill_shapes(const SampleBuilder& builder, const JobSamples& samples, std::span<std::byte> slot);

}  // namespace rasterfeed
