#pragma once

#include "bindings.h"
#include "rasterfeed/batch.h"

namespace rasterfeed::python {

/// The name that NumPy and torch have for it.
const char* dtype_name(DType dtype);

/// Both share the memory of an array on the CPU, and keep it alive.
nb::object numpy_view(const Array& array);
nb::object dlpack_capsule(Array array);

/// A copy of an array of text, as NumPy's strings.
nb::object numpy_strings(const Array& array);

}  // namespace rasterfeed::python
