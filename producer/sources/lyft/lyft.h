#pragma once

#include "producer/sources/cache/cache_folder.h"

/// Lyft Level 5 Prediction: a zarr, with a map and a satellite image that all zarrs share.
namespace rasterfeed {

bool is_lyft(const fs::path& path);
PrepareReply open_lyft(const ImportJob& job);

}  // namespace rasterfeed
