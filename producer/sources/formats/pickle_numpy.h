#pragma once

#include "producer/sources/formats/pickle.h"

/// How NumPy pickles its types and arrays. Each function checks its arguments, which come from the file.
namespace rasterfeed::pickled_numpy {

/// From the first argument of `numpy.dtype`, such as "f8".
PickledArray make_dtype(const PickledValue& name);
/// A dtype's state has its byte order.
void set_dtype_state(PickledArray& dtype, const PickledValue& state);

/// Gives `array` its elements. `data` is bytes, or a list for an array of objects.
void fill_array(PickledValue& array, const PickledValue& shape, const PickledValue& dtype, bool column_major,
                const PickledValue& data);

/// A NumPy scalar as a plain value. `text` takes a string's characters, and must outlive the value.
PickledValue make_scalar(const PickledValue& dtype, const PickledValue& data, std::string& text);

}  // namespace rasterfeed::pickled_numpy
