// Collisions among boxes that are in no episode. Python makes the arrays, also those for the results.
#include "consumer/rules/rules.h"

#include "bindings.h"

namespace rasterfeed::python {
namespace {

template <typename T>
using RuleResults = nb::ndarray<T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

rules::Vehicle vehicle_at(const RowsOf<double, 5>& vehicles, std::size_t i) {
  return {{vehicles(i, 0), vehicles(i, 1)}, vehicles(i, 2), vehicles(i, 3), vehicles(i, 4)};
}

void find_collisions(const RowsOf<double, 5>& vehicles, const Column<std::int64_t>& starts,
                     const RowsOf<double, 2>& positions, const Column<float>& yaws, const RowsOf<float, 3>& extents,
                     const RuleResults<std::int64_t>& sides, const RuleResults<std::int64_t>& rows) {
  const std::span all_centres(reinterpret_cast<const Point*>(positions.data()), positions.shape(0));
  const std::span all_yaws(yaws.data(), yaws.size());
  const std::span all_extents(reinterpret_cast<const Extent*>(extents.data()), extents.shape(0));
  for (std::size_t i = 0; i < sides.size(); ++i) {
    const std::size_t first = starts(i);
    const std::size_t count = starts(i + 1) - starts(i);
    const auto hit = rules::first_collision(vehicle_at(vehicles, i), all_centres.subspan(first, count),
                                            all_yaws.subspan(first, count), all_extents.subspan(first, count));
    sides(i) = hit ? static_cast<std::int64_t>(hit->side) : -1;
    rows(i) = hit ? static_cast<std::int64_t>(first + hit->agent) : -1;
  }
}

}  // namespace

void bind_rules(nb::module_& module) { module.def("find_collisions", &find_collisions); }

}  // namespace rasterfeed::python
