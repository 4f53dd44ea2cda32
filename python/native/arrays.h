#pragma once

#include "bindings.h"
#include "rasterfeed/batch.h"

namespace rasterfeed::python {

/// The name that NumPy and torch have for it.
const char* dtype_name(DType dtype);

/// Both functions return a view that shares the memory of a CPU array, and keeps it alive.
nb::object numpy_view(const Array& array);
nb::object dlpack_capsule(Array array);

/// A copy of an array of text, as NumPy's strings.
nb::object numpy_strings(const Array& array);

using Arrays = nb::typed<nb::dict, nb::str, nb::any>;

/// Returns NumPy arrays if `from_dlpack` is None, and otherwise its results. Arrays on a GPU are in `gpu_tensors`.
Arrays arrays_of(Batch batch, nb::handle from_dlpack, const nb::dict& gpu_tensors);

}  // namespace rasterfeed::python
