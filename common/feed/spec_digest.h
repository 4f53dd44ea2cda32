#pragma once

#include "common/feed/messages.h"
#include "common/feed/stream_spec.h"

namespace rasterfeed {

/// Of all that decides a sample's bytes.
SpecDigest digest_of(StreamSpec spec);

}  // namespace rasterfeed
