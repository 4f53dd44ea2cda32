#include "python/polylines/polylines.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/vector.h>

#include <type_traits>

#include "bindings.h"

namespace rasterfeed::python {
namespace {

using polylines::Lines;
using polylines::Place;

/// An array that Python made for a result. Its argument is bound with noconvert, or a copy might be filled instead.
template <typename T>
using Filled = nb::ndarray<T, nb::c_contig, nb::device::cpu>;

/// The array's values, or its rows as `Row`s.
template <typename Row = void, typename Array>
auto span_of(const Array& array) {
  using Scalar = std::remove_pointer_t<decltype(array.data())>;
  using Item = std::conditional_t<std::is_void_v<Row>, Scalar, Row>;
  return std::span(reinterpret_cast<Item*>(array.data()), array.size() * sizeof(Scalar) / sizeof(Item));
}

/// Shares the array's memory. nanobind takes the GIL to let go of an array.
template <typename Value, typename Array>
polylines::Shared<Value> shared_from(const Array& array) {
  return {span_of<const Value>(array), std::make_shared<const Array>(array)};
}

auto points_of(const Lines& lines) {
  const auto& [values, owner] = lines.points();
  return nb::ndarray<nb::numpy, const double, nb::shape<-1, 2>>(reinterpret_cast<const double*>(values.data()),
                                                                {values.size(), 2},
                                                                keeper_of(std::const_pointer_cast<void>(owner)));
}

}  // namespace

void bind_polylines(nb::module_& module) {
  using namespace nb::literals;
  using Numbers = const Column<std::int64_t>&;
  using polylines::Rounding;
  nb::enum_<Rounding>(module, "Rounding")
      .value("none", Rounding::none)
      .value("steps", Rounding::steps)
      .value("sums", Rounding::sums);
  nb::class_<Lines>(module, "Lines")
      .def("__init__",
           [](Lines* lines, const RowsOf<double, 2>& points, const Column<double>& z, Numbers counts) {
             new (lines) Lines(shared_from<Place>(points), shared_from<double>(z), span_of(counts));
           })
      .def_static("concatenate", [](const std::vector<const Lines*>& parts) { return Lines::concatenate(parts); })
      .def("__len__", [](const Lines& lines) { return lines.runs().size(); })
      .def("runs", [](const Lines& lines) { return nb::bytes(lines.runs().data(), lines.runs().size_bytes()); })
      .def("points", &points_of)
      .def("point_rows", [](const Lines& lines) { return lines.points().values.size(); })
      .def("total", &Lines::total)
      .def(
          "write_z", [](const Lines& lines, const Filled<double>& z) { lines.write_z(span_of(z)); }, "z"_a.noconvert())
      .def(
          "write_rows", [](const Lines& lines, const Filled<std::int64_t>& rows) { lines.write_rows(span_of(rows)); },
          "rows"_a.noconvert())
      .def(
          "write_lengths",
          [](const Lines& lines, bool with_z, const Filled<double>& lengths) {
            lines.write_lengths(with_z, span_of(lengths));
          },
          "with_z"_a, "lengths"_a.noconvert())
      .def(
          "write_mean_distances",
          [](const Lines& lines, Place from, std::int64_t most, const Filled<double>& distances) {
            lines.write_mean_distances(from, most, span_of(distances));
          },
          "point"_a, "most"_a, "distances"_a.noconvert())
      .def(
          "write_distances_to",
          [](const Lines& lines, const RowsOf<double, 2>& places, const Filled<double>& distances) {
            lines.write_distances_to(span_of<const Place>(places), span_of(distances));
          },
          "places"_a, "distances"_a.noconvert())
      .def(
          "write_vectors",
          [](const Lines& lines, Numbers labels, std::int64_t points, std::int64_t classes, const Filled<float>& table,
             const Filled<bool>& mask, const Filled<float>& centres) {
            lines.write_vectors(span_of(labels), {points, classes, span_of(table), span_of(mask),
                                                  span_of<std::array<float, 3>>(centres)});
          },
          "labels"_a, "points"_a, "classes"_a, "table"_a.noconvert(), "mask"_a.noconvert(), "centres"_a.noconvert())
      .def("take", [](const Lines& lines, Numbers chosen) { return lines.take(span_of(chosen)); })
      .def("with_origins", [](const Lines& lines, Numbers origins) { return lines.with_origins(span_of(origins)); })
      .def("with_z", [](const Lines& lines, const Column<double>& z,
                        Numbers chosen) { return lines.with_z(span_of(z), span_of(chosen)); })
      .def("resample",
           [](const Lines& lines, const Column<double>& values, bool are_counts, bool with_end, bool with_z,
              Rounding rounding) {
             return lines.resample({span_of(values), are_counts, with_end, with_z, rounding});
           })
      .def("reverse", [](const Lines& lines, Numbers chosen) { return lines.reverse(span_of(chosen)); })
      .def("transform", &Lines::transform)
      .def("crop", &Lines::crop)
      .def("split", &Lines::split)
      .def("cut", &Lines::cut)
      .def("trim", &Lines::trim);
}

}  // namespace rasterfeed::python
