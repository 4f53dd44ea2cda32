#include "producer/sample/world/subject.h"

#include <algorithm>
#include <cmath>

#include "common/base/fail.h"

namespace rasterfeed {
namespace {

constexpr double most_metres = 1e9;

/// Of rows that share a frame and a track, l5kit centres on the first that passes the threshold.
std::uint64_t first_passing_row(const World& world, std::uint64_t frame, std::uint64_t asked, double threshold) {
  const Agents& agents = world.scene().agents;
  for (Rows rest = world.rows_in(frame); const auto row = world.find_row(agents.tracks[asked], rest);) {
    if (agents.probabilities[*row] > static_cast<float>(threshold)) return *row;
    rest.begin = *row + 1;
  }
  fail_input(
      "{} has label_probabilities of {}, not above filter_agents_threshold, {}; leave it out of "
      "the selection, or lower the threshold",
      world.describe_row(asked), agents.probabilities[asked], threshold);
}

/// The pose of the first agent of the highest role.
State stand_in_for_ego(const World& world, std::uint64_t frame) {
  const SceneArrays& scene = world.scene();
  const auto role_in = [&scene](std::uint64_t row) {
    const std::uint32_t track = scene.agents.tracks[row];
    return track < scene.track_roles.size() ? scene.track_roles[track] : TrackRole::context;
  };
  const Rows rows = world.rows_in(frame);
  std::uint64_t best = rows.begin;
  for (std::uint64_t row = rows.begin; row < rows.end; ++row) best = role_in(row) > role_in(best) ? row : best;
  return rows.size() > 0 ? world.state({false, best}) : State{};
}

}  // namespace

Subject::Subject(const World& world, Focus focus, double threshold, bool may_lack_ego)
    : frame(focus.frame),
      ego(!focus.row),
      track(focus.row ? world.scene().agents.tracks[*focus.row] : world.scene().ego_track),
      extent(world.conventions().ego_extent) {
  if (may_lack_ego && ego && !world.has_ego_pose(frame)) {
    state = stand_in_for_ego(world, frame);
    return;
  }
  std::optional<std::uint64_t> row;
  if (focus.row) {
    row = focus.is_exact_row ? *focus.row : first_passing_row(world, frame, *focus.row, threshold);
  } else if (track != no_track) {
    row = world.find_row(track, world.rows_in(frame));
  }
  if (row) {
    std::ranges::copy(world.scene().agents.extents[*row], extent.begin());
    agent_class = world.scene().agents.classes[*row];
  }
  const StateRef now{ego, ego ? frame : row.value_or(0)};
  state = world.state(now);
  if (!(std::abs(state.position.x) + std::abs(state.position.y) < most_metres && std::isfinite(state.yaw))) {
    world.refuse(now);
  }
}

}  // namespace rasterfeed
