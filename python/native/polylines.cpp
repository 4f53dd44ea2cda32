#include "python/polylines/polylines.h"

#include <nanobind/stl/array.h>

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

/// Keeps the arrays alive for as long as `lines` points into them.
struct HeldLines {
  RowsOf<double, 2> points;
  Column<double> z;
  Column<std::int64_t> starts, counts;
  Lines lines{span_of<const Place>(points), span_of(z), span_of(starts), span_of(counts)};
};

nb::bytearray bytes_of_pieces(const std::vector<polylines::Piece>& pieces) {
  return nb::bytearray(pieces.data(), std::span(pieces).size_bytes());
}

}  // namespace

void bind_polylines(nb::module_& module) {
  using namespace nb::literals;
  nb::enum_<polylines::Rounding>(module, "Rounding")
      .value("none", polylines::Rounding::none)
      .value("steps", polylines::Rounding::steps)
      .value("sums", polylines::Rounding::sums);
  module.def(
      "transform_points",
      [](const RowsOf<double, 2>& points, const std::array<double, 6>& matrix, bool rounds,
         const Filled<double>& moved) {
        polylines::transform(span_of<const Place>(points), matrix, rounds, span_of<Place>(moved));
      },
      "points"_a, "matrix"_a, "rounds"_a, "moved"_a.noconvert());
  nb::class_<HeldLines>(module, "Lines")
      .def("__init__",
           [](HeldLines* held, const RowsOf<double, 2>& points, const Column<double>& z,
              const Column<std::int64_t>& starts, const Column<std::int64_t>& counts) {
             new (held) HeldLines{points, z, starts, counts};
           })
      .def_prop_ro("total", [](const HeldLines& held) { return held.lines.total; })
      .def(
          "list_rows",
          [](const HeldLines& held, const Filled<std::int64_t>& rows) { list_rows(held.lines, span_of(rows)); },
          "rows"_a.noconvert())
      .def(
          "measure",
          [](const HeldLines& held, bool with_z, polylines::Rounding rounding, const Filled<double>& along,
             const Filled<double>& lengths) {
            measure(held.lines, with_z, rounding, span_of(along), span_of(lengths));
          },
          "with_z"_a, "rounding"_a, "along"_a.noconvert(), "lengths"_a.noconvert())
      .def(
          "resample",
          [](const HeldLines& held, const Column<double>& along, const Column<double>& steps,
             const Column<std::int64_t>& counts, bool with_end, const Filled<double>& points, const Filled<double>& z) {
            resample(held.lines, span_of(along), span_of(steps), span_of(counts), with_end, span_of<Place>(points),
                     span_of(z));
          },
          "along"_a, "steps"_a, "counts"_a, "with_end"_a, "points"_a.noconvert(), "z"_a.noconvert())
      .def(
          "level",
          [](const HeldLines& held, double height, const Filled<double>& z) { level(held.lines, height, span_of(z)); },
          "height"_a, "z"_a.noconvert())
      .def("crop",
           [](const HeldLines& held, Place low, Place high) { return bytes_of_pieces(crop(held.lines, low, high)); })
      .def("split", [](const HeldLines& held, double step) { return bytes_of_pieces(split(held.lines, step)); })
      .def(
          "mean_distances",
          [](const HeldLines& held, Place from, std::int64_t most, const Filled<double>& distances) {
            mean_distances(held.lines, from, most, span_of(distances));
          },
          "point"_a, "most"_a, "distances"_a.noconvert())
      .def(
          "distances_to",
          [](const HeldLines& held, const RowsOf<double, 2>& places, const Filled<double>& distances) {
            distances_to(held.lines, span_of<const Place>(places), span_of(distances));
          },
          "places"_a, "distances"_a.noconvert())
      .def(
          "write_vectors",
          [](const HeldLines& held, const Column<std::int64_t>& offsets, const Column<std::int64_t>& labels,
             std::int64_t points, std::int64_t classes, const Filled<float>& table, const Filled<bool>& mask,
             const Filled<float>& centres) {
            write_vectors(held.lines, span_of(offsets), span_of(labels),
                          {points, classes, span_of(table), span_of(mask), span_of<std::array<float, 3>>(centres)});
          },
          "offsets"_a, "labels"_a, "points"_a, "classes"_a, "table"_a.noconvert(), "mask"_a.noconvert(),
          "centres"_a.noconvert());
}

}  // namespace rasterfeed::python
