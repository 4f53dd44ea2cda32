#pragma once

#include "gil.h"
#include "rasterfeed/rollout.h"

namespace rasterfeed::python {

/// Bound as `_native.Rollout`.
struct PyRollout : EndsWithoutGil<Rollout> {
  using EndsWithoutGil::EndsWithoutGil;

  /// A copy, so that close() in another thread cannot end the rollout during a call.
  Rollout open() const {
    if (!value) throw Error(ErrorKind::input, "this rollout is closed; make a new one");
    return *value;
  }
};

}  // namespace rasterfeed::python
