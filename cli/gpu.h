#pragma once

#include <vector>

#include "rasterfeed/batch.h"

/// What the commands do with a batch that may be on a GPU, as a trainer's framework would.
namespace rasterfeed::cli {

/// The array's bytes on the host. `buffer` holds them if they had to be copied.
const void* on_host(const Array& array, std::vector<std::byte>& buffer);

/// Waits until the batches yielded so far are complete.
void synchronise(Device device);

}  // namespace rasterfeed::cli
