#pragma once

#include "bindings.h"
#include "rasterfeed/batch.h"

namespace rasterfeed::python {

/// The name that NumPy and torch have for it.
const char* dtype_name(DType dtype);

using Arrays = nb::typed<nb::dict, nb::str, nb::any>;

/// Returns NumPy arrays if `from_dlpack` is None, and otherwise its results. Arrays on a GPU are in `gpu_tensors`.
Arrays arrays_of(Batch batch, nb::handle from_dlpack = nb::none(), const nb::dict& gpu_tensors = nb::dict());

/// A batch of one sample as `dataset[i]` gives it: NumPy's arrays and scalars, without the batch's axis.
Arrays sample_of(Batch batch);

}  // namespace rasterfeed::python
