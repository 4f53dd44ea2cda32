#pragma once

#include "common/store/prepare_request.h"
#include "rasterfeed/dataset.h"

namespace rasterfeed {

/// Finds the source's files and the cache, from the user's arguments and the environment.
PrepareRequest make_request(const Source& source, const std::optional<SelectionRule>& rule);

}  // namespace rasterfeed
