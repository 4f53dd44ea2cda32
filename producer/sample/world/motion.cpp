#include "producer/sample/world/motion.h"

namespace rasterfeed {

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
    const Point from = world.state(before).position;
    const Point to = world.state(state).position;
    if (!std::isfinite(from.x + from.y)) world.refuse(before);
    const double seconds = seconds_between(world, view.config, earlier, frame);
    return Point{(to.x - from.x) / seconds, (to.y - from.y) / seconds};
  };

  const std::uint64_t first = view.first_recalled_frame();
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
