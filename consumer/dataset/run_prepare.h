#pragma once

#include <functional>

#include "common/store/prepare_request.h"

namespace rasterfeed {

/// Has the program rasterfeed-prepare find or build a source's stores, so that no decoder is linked into the trainer.
/// A program that is killed or stopped is replaced, and one that makes no progress for the request's time-out is an
/// error. If `while_waiting` throws, the build is abandoned.
PrepareReply run_prepare(const PrepareRequest& request, const std::function<void()>& while_waiting);

}  // namespace rasterfeed
