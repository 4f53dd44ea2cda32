#pragma once

#include <span>

#include "consumer/dataset/open_source.h"

/// Chooses the length of the agent axis, when the config has no `max_agents`.
namespace rasterfeed {

enum class SampledFrames {
  present,  ///< A scenario's present frame, and every frame of a scene that has none.
  any,
};

/// Where these ascending agent rows lie.
SampledFrames frames_of(const OpenSource& source, std::span<const std::uint64_t> rows);

/// The `max_agents` with which no sample of those frames loses an agent. It depends on no further selection, so the
/// parts of a split have one shape. A count that was slow is stored in the cache.
int find_agent_capacity(const OpenSource& source, SampledFrames frames);

}  // namespace rasterfeed
