#pragma once

#include <cstdint>

#include "demo/random.h"
#include "demo/recording.h"
#include "demo/streets.h"

namespace rasterfeed::demo {

/// Fills the streets with new traffic, and records what one of its cars sees. `start` is in nanoseconds.
Scene record_scene(const Streets& streets, int frames, std::int64_t start, Random random);

}  // namespace rasterfeed::demo
