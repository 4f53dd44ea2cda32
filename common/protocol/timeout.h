#pragma once

namespace rasterfeed {

/// RASTERFEED_TIMEOUT, or its default. Throws unless it is a whole number of seconds.
int timeout_seconds();

}  // namespace rasterfeed
