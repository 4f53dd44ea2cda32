#pragma once

#include "common/store/prepare_request.h"

namespace rasterfeed {

/// Fetches Lyft's map, satellite image and meta.json where they lie in a bucket, and puts their copies' paths into the
/// request. Without a data folder they are looked for above `zarr`, as on a disk, if that is a URL.
void fetch_lyft_files(const std::string& zarr, PrepareRequest& request);

}  // namespace rasterfeed
