#pragma once

#include "consumer/assemble/assembler.h"

namespace rasterfeed {

/// Makes rings as large as is useful and /dev/shm allows.
std::shared_ptr<Rings> make_rings(StreamSpec spec, const message::Welcome& renderers, Assembler& assembler);

}  // namespace rasterfeed
