#include "producer/sample/world/motion.h"

namespace rasterfeed {

Point velocity_between(const View& view, StateRef from, std::uint64_t from_frame, StateRef to, std::uint64_t to_frame) {
  const World& world = view.world;
  const SceneArrays& scene = world.scene();
  const Point start = world.state(from).position;
  if (!std::isfinite(start.x + start.y)) world.refuse(from);
  const auto [end, yaw] = world.state(to);
  const double seconds = seconds_between(world, view.config, from_frame, to_frame);
  const bool is_ego = to.ego || scene.agents.tracks[to.at] == scene.ego_track;
  if (!is_ego || !scene.unperturbed || scene.unperturbed->frame != to_frame) {
    return {(end.x - start.x) / seconds, (end.y - start.y) / seconds};
  }
  // A perturbed vehicle keeps its speed, and its velocity turns with it.
  const EgoPose& pose = scene.unperturbed->pose;
  const Point velocity{(pose.x - start.x) / seconds, (pose.y - start.y) / seconds};
  const double cosine = std::cos(yaw - pose.yaw);
  const double sine = std::sin(yaw - pose.yaw);
  return {cosine * velocity.x - sine * velocity.y, sine * velocity.x + cosine * velocity.y};
}

std::optional<Point> velocity_since_last_pose(const View& view, StateRef state, std::uint64_t frame,
                                              std::uint64_t stride) {
  const World& world = view.world;
  const auto velocity_since = [&](std::uint64_t earlier) -> std::optional<Point> {
    StateRef before{true, earlier};
    if (state.ego && !world.has_ego_pose(earlier)) return std::nullopt;
    if (!state.ego) {
      const auto row = world.find_row(world.scene().agents.tracks[state.at], world.rows_in(earlier));
      if (!row) return std::nullopt;
      before = {false, *row};
    }
    return velocity_between(view, before, earlier, state, frame);
  };

  const std::uint64_t first = view.first_lookback_frame();
  if (stride > 1 && frame >= first + stride) {
    if (const std::optional<Point> velocity = velocity_since(frame - stride)) return velocity;
  }
  for (std::uint64_t earlier = frame; earlier-- > first;) {
    if (const std::optional<Point> velocity = velocity_since(earlier)) return velocity;
  }
  const auto [x, y] = world.entry_velocity_of(state);
  return std::isfinite(x + y) ? std::optional(Point{x, y}) : std::nullopt;
}

}  // namespace rasterfeed
