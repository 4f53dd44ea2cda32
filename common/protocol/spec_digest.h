#pragma once

#include "common/protocol/messages.h"
#include "common/protocol/stream_spec.h"

namespace rasterfeed {

/// Of all that decides a sample's bytes.
SpecDigest digest_of(StreamSpec spec);

}  // namespace rasterfeed
