#pragma once

#include "common/store/prepare_request.h"

namespace rasterfeed {

/// Finds what the request needs in the cache, and builds what is absent, outdated or damaged. Of any number of
/// processes that ask at once, one builds and the others wait. A folder appears whole, by one rename, or not at all.
PrepareReply prepare_store(const PrepareRequest& request);

}  // namespace rasterfeed
