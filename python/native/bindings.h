#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <memory>
#include <vector>

namespace rasterfeed::python {

namespace nb = nanobind;

void bind_config_text(nb::module_& module);
void bind_dataset(nb::module_& module);
void bind_live(nb::module_& module);
void bind_loader(nb::module_& module);
void bind_logs(nb::module_& module);
void bind_options(nb::module_& module);
void bind_perturbation(nb::module_& module);
void bind_polylines(nb::module_& module);
void bind_progress(nb::module_& module);
void bind_sample_reader(nb::module_& module);
void bind_tables(nb::module_& module);
void bind_waymo_submission(nb::module_& module);
void bind_workers(nb::module_& module);
void bind_rollout(nb::module_& module);
void bind_rules(nb::module_& module);

template <typename T>
using Column = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <typename T, int width>
using RowsOf = nb::ndarray<const T, nb::shape<-1, width>, nb::c_contig, nb::device::cpu>;

template <typename T>
std::vector<T> copy_of(const Column<T>& column) {
  return {column.data(), column.data() + column.size()};
}

/// A Python object that keeps `owner`'s memory alive.
inline nb::capsule keeper_of(std::shared_ptr<void> owner) {
  return nb::capsule(new std::shared_ptr<void>(std::move(owner)),
                     [](void* kept) noexcept { delete static_cast<std::shared_ptr<void>*>(kept); });
}

/// A Python object that the generated stub names as a NumPy array of int64.
using Int64Array = decltype(nb::ndarray<nb::numpy, std::int64_t>().cast());

/// nanobind's int64 arrays hold NumPy's longlong, which is not numpy.int64 to isinstance.
inline Int64Array as_int64(const nb::object& array) { return nb::borrow<Int64Array>(array.attr("view")("int64")); }

}  // namespace rasterfeed::python
