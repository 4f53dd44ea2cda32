#pragma once

#include <functional>
#include <map>

#include "common/store/prepare_request.h"

namespace rasterfeed {

/// Has the program rasterfeed-prepare find or build a source's stores, so that no decoder is linked into the trainer.
/// A program that is killed or stopped is replaced, and one that makes no progress for the request's time-out is an
/// error. If `while_waiting` throws, the build is abandoned.
PrepareReply run_prepare(const PrepareRequest& request, const std::function<void()>& while_waiting);

/// Encoded replies, each under a hash of its request.
using PrepareReplies = std::map<std::uint64_t, std::string>;

/// Calls `open`, during which one program serves all of this thread's requests. Starting a program takes several times
/// as long as finding a store, and a list may have thousands of sources.
///
/// It returns the replies. One that is `known` is used without asking the program, as long as its stores are unchanged,
/// and whatever has happened to its source.
PrepareReplies with_one_prepare_program(const std::function<void()>& open, PrepareReplies known);

}  // namespace rasterfeed
