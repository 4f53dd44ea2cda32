#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "arrays.h"
#include "call.h"
#include "consumer/rollout/rollout_internals.h"
#include "consumer/simulator/terms.h"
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

/// Bound as `_native.Episode`. It holds no Python object, so the library may drop an episode without the GIL.
struct PyEpisode {
  std::shared_ptr<Episode> shared;
};

/// An array with `value_of` each row. That is a number of the dtype, or a std::array of them.
template <typename Row, typename Projection>
Array array_of(const char* key, DType dtype, const std::vector<Row>& rows, Projection value_of) {
  using Value = std::remove_cvref_t<std::invoke_result_t<Projection, const Row&>>;
  Array array{key, dtype, {}, {std::ssize(rows)}, {1}};
  if constexpr (std::is_class_v<Value>) {
    array.shape.push_back(std::tuple_size_v<Value>);
    array.strides = {array.shape.back(), 1};
  }
  const std::shared_ptr<Value[]> values(new Value[rows.size() + 1]);  // An empty array needs an address too.
  std::ranges::transform(rows, values.get(), value_of);
  array.data = values.get();
  array.owner = values;
  return array;
}

/// These two give the columns of Python's Rollout.ego and Rollout.agents.
Batch table_of(const std::vector<Rollout::Ego>& rows);
Batch table_of(const std::vector<Agent>& rows, const std::vector<std::int64_t>& starts);

/// Calls `draw` without the GIL. The other arguments are those of Python's Delivery.
Arrays drawn_by(const std::function<Batch()>& draw, nb::handle from_dlpack, nb::handle allocate, std::uintptr_t stream);

sim::TermSet terms_named(const std::vector<std::string_view>& names);

void bind_episode(nb::module_& module);
void bind_simulator(nb::module_& module);

}  // namespace rasterfeed::python
