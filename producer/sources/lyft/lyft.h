#pragma once

#include "producer/sources/cache/cache_folder.h"

/// Lyft Level 5 Prediction: a zarr, with a map and a satellite image that all zarrs share.
namespace rasterfeed {

bool is_lyft(const fs::path& path);
/// A zarr's store is one piece: its chunks are not cut between scenes, and it does not grow.
PrepareReply open_lyft(const ImportJob& job);

/// The selection that the request asks for, from a prepared dataset's scenes. `mask` is empty if the dataset has none
/// for the request's threshold.
fs::path open_agent_selection(const ImportJob& job, const CacheFolder& folder, const fs::path& scenes,
                              const fs::path& mask);

}  // namespace rasterfeed
