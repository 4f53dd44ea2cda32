#pragma once

#include <span>

#include "consumer/dataset/open_source.h"

/// How long the objects' axis of MTR's samples must be, if the config has no `max_objects`.
namespace rasterfeed {

enum class SampledFrames {
  present,  ///< A scenario's present frame, and every frame of a scene that has none.
  any,
};

/// Where these ascending agent rows lie.
SampledFrames frames_of(const OpenSource& source, std::span<const std::uint64_t> rows);

/// The `max_objects` with which no sample of those frames loses an object. It depends on no further selection, so the
/// parts of a split have one shape. A count that was slow is stored in the cache.
int mtr_room(const OpenSource& source, SampledFrames frames);

}  // namespace rasterfeed
