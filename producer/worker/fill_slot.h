#pragma once

#include "producer/worker/worker.h"

namespace rasterfeed {

/// Does one job. If the pool that it names has closed, `pool` is null, and the samples are simply drawn.
message::Filled fill_slot(const message::Job& job, Stream& stream, const Ring* pool, Backend& backend);

}  // namespace rasterfeed
