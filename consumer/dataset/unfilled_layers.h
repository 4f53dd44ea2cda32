#pragma once

#include "consumer/dataset/open_source.h"

namespace rasterfeed {

/// Warns once of each of the config's `layers` that this source has nothing for, and of each value that it lacks.
void warn_of_unfilled_layers(const OpenSource& source);

}  // namespace rasterfeed
