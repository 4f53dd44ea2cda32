#pragma once

#include "consumer/assemble/assembler.h"

namespace rasterfeed {

/// The ring that serves these renderers well within `budget` bytes. Past the budget only for one slot that holds one
/// sample with every tile present.
RingShape choose_ring_shape(const StreamSpec& spec, const message::Welcome& renderers, std::size_t budget);

/// As large as is useful and /dev/shm allows.
std::shared_ptr<Rings> make_rings(StreamSpec spec, const message::Welcome& renderers, Assembler& assembler);

}  // namespace rasterfeed
