#pragma once

#include <span>

#include "consumer/dataset/dataset_impl.h"
#include "rasterfeed/loader.h"

/// The steps that a Loader and a SampleReader share, so that their samples are the same.
namespace rasterfeed {

/// Whether it changes anything. Throws if a value is out of its range.
bool checked_augments(const Augmentation& augment);

/// Measured velocities lie in a store that is built only when the options' keys ask for them.
Dataset with_stores_for(const Dataset& dataset, const LoaderOptions& options);

std::vector<SourceSpec> specs_of(const Dataset::Impl& dataset);

/// Fills in the keys that no renderer knows.
void fill_dataset_keys(const Dataset::Impl& dataset, std::span<const std::int64_t> indices, const Batch& batch);

}  // namespace rasterfeed
