#pragma once

#include "common/store/prepare_request.h"

namespace rasterfeed {

/// Finds or builds the store of the request's aerial photograph, and returns its folder.
std::string prepare_photo(const PrepareRequest& request);

}  // namespace rasterfeed
