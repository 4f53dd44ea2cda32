#pragma once

#include "producer/worker/worker.h"

namespace rasterfeed::gl {

/// The backend lives until the process ends.
std::unique_ptr<Backend> make_backend(const RendererSetup& setup, const Notify& notify);

}  // namespace rasterfeed::gl
