// Python makes the arrays, also those for the results, and gives them one row for each frame that it asks about.
#include "consumer/rules/rules.h"

#include "bindings.h"
#include "consumer/rollout/rollout_internals.h"
#include "rollout.h"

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

void find_collisions_in(const PyRollout& rollout, const Column<std::int64_t>& episodes,
                        const Column<std::int64_t>& frames, const RowsOf<double, 5>& vehicles,
                        const RuleResults<std::int64_t>& sides) {
  const Rollout open = rollout.open();
  for (std::size_t i = 0; i < sides.size(); ++i) {
    const auto [agents, own_row] = RolloutInternals::agents(open, episodes(i), frames(i));
    const auto hit =
        rules::first_collision(vehicle_at(vehicles, i), agents.centroids, agents.yaws, agents.extents, own_row);
    sides(i) = hit ? static_cast<std::int64_t>(hit->side) : -1;
  }
}

/// These rules read only the map and the lights, which no edit changes.
template <typename Rule>
void apply_to_maps(const PyRollout& rollout, const Column<std::int64_t>& episodes, const Column<std::int64_t>& frames,
                   const RuleResults<double>& results, const Rule& rule) {
  const Rollout open = rollout.open();
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto [world, frame] = RolloutInternals::recorded_world(open, episodes(i), frames(i));
    results(i) = world.map().kinds.empty() ? NAN : rule(world, frame, i);
  }
}

void find_distances_off_road(const PyRollout& rollout, const Column<std::int64_t>& episodes,
                             const Column<std::int64_t>& frames, const RowsOf<double, 5>& vehicles,
                             const RuleResults<double>& distances) {
  apply_to_maps(rollout, episodes, frames, distances, [&](const World& world, std::uint64_t, std::size_t i) -> double {
    return std::isnan(vehicles(i, 0)) ? NAN : rules::distance_off_road(world, vehicle_at(vehicles, i)).value_or(NAN);
  });
}

void find_red_lights(const PyRollout& rollout, const Column<std::int64_t>& episodes, const Column<std::int64_t>& frames,
                     const RowsOf<double, 4>& moves, const RuleResults<double>& ran) {
  apply_to_maps(rollout, episodes, frames, ran, [&](const World& world, std::uint64_t frame, std::size_t i) -> double {
    if (std::isnan(moves(i, 0) + moves(i, 2))) return 0;
    return rules::runs_red_light(world, frame, {moves(i, 0), moves(i, 1)}, {moves(i, 2), moves(i, 3)}) ? 1 : 0;
  });
}

}  // namespace

void bind_rules(nb::module_& module) {
  module.def("find_collisions", &find_collisions);
  module.def("find_collisions_in", &find_collisions_in);
  module.def("find_distances_off_road", &find_distances_off_road);
  module.def("find_red_lights", &find_red_lights);
}

}  // namespace rasterfeed::python
