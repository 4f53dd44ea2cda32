#pragma once

#include "consumer/assemble/assembler.h"

namespace rasterfeed {

/// The ring that serves these renderers well within `budget` bytes. It exceeds the budget only as far as one slot must,
/// to hold one sample with every tile present.
RingShape choose_ring_shape(const StreamSpec& spec, const message::Welcome& renderers, std::size_t budget);

/// Makes rings as large as is useful and /dev/shm allows.
std::shared_ptr<Rings> make_rings(StreamSpec spec, const message::Welcome& renderers, Assembler& assembler);

}  // namespace rasterfeed
