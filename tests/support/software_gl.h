#pragma once

#ifdef RASTERFEED_HAS_GL
#include "producer/gl/context.h"
#endif

namespace rasterfeed::test {

/// Whether this build has the gl renderer, and this machine a software driver for it. Making a context involves neither
/// our shader nor our processes, so a fault of theirs cannot make a test skip.
inline bool has_software_gl() {
#ifdef RASTERFEED_HAS_GL
  try {
    const gl::Context probe(std::nullopt);
    return true;
  } catch (const Error&) {
    return false;
  }
#else
  return false;
#endif
}

}  // namespace rasterfeed::test
