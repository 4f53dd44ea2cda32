#pragma once

#include "common/protocol/messages.h"
#include "common/protocol/stream_spec.h"

namespace rasterfeed {

/// A hash of everything in the spec that decides a sample's bytes.
SpecDigest digest_of(StreamSpec spec);

}  // namespace rasterfeed
