#include "formats/mtr/objects.h"

#include <algorithm>
#include <cmath>

#include "common/config/config.h"
#include "producer/sample/world/motion.h"

namespace rasterfeed::mtr {

void Objects::find_tracks(const View& view) {
  const World& world = view.world;
  const Agents agents = world.scene().agents;
  const auto threshold = static_cast<float>(view.config.filter_agents_threshold);
  const Point centre = view.subject.state.position;
  seen_.clear();
  places_.reset(world);
  const auto add = [&](std::uint32_t track, double squared_distance) {
    places_.add(world, track);
    seen_.push_back({track, squared_distance});
  };
  // These two count as nearer than any other.
  add(view.subject.track, -2);
  if (!view.subject.ego && !world.conventions().ego_is_track && !view.augmentation.drops(no_track)) add(no_track, -1);
  for (int step = present_; step >= 0 && frames_[step]; --step) {
    for (auto [row, end] = world.rows_in(*frames_[step]); row < end; ++row) {
      const std::uint32_t track = agents.tracks[row];
      if (places_.has(track) || !(agents.probabilities[row] > threshold) || view.augmentation.drops(track)) continue;
      const double x = agents.centroids[row].x - centre.x;
      const double y = agents.centroids[row].y - centre.y;
      if (!std::isfinite(x + y)) world.refuse({false, row});
      add(track, track == world.scene().ego_track ? -1 : x * x + y * y);
    }
  }
}

void Objects::choose(const View& view, int steps) {
  const World& world = view.world;
  present_ = view.config.history_num_frames;
  frames_.resize(steps);
  for (int step = 0; step < steps; ++step) frames_[step] = frame_of_step(view, step - present_);

  find_tracks(view);
  if (const std::size_t room = agent_capacity(view.config); seen_.size() > room) {
    std::ranges::sort(seen_, {}, [](const SeenTrack& seen) { return std::pair(seen.squared_distance, seen.track); });
    seen_.resize(room);
  }
  std::ranges::sort(seen_, {}, &SeenTrack::track);
  places_.reset(world);
  posed_ = SIZE_MAX;
  for (const SeenTrack& seen : seen_) {
    if (seen.track == view.subject.track) centre_ = size();
    if (seen.track == no_track || (seen.track == view.subject.track && view.subject.ego)) posed_ = size();
    places_.add(world, seen.track);
  }

  states_.assign(size() * steps, absent);
  const auto threshold = static_cast<float>(view.config.filter_agents_threshold);
  const std::span<const float> probabilities = world.scene().agents.probabilities;
  for (int step = 0; step < steps; ++step) {
    if (!frames_[step]) continue;
    if (step + 2 < steps && frames_[step + 2]) {
      for (auto [row, end] = world.rows_in(*frames_[step + 2]); row < end; row += 16) {
        __builtin_prefetch(&world.scene().agents.tracks[row]);
        __builtin_prefetch(&probabilities[row]);
      }
    }
    std::uint32_t* const states = &states_[step * size()];
    places_.visit_rows(world, *frames_[step], [&](std::size_t object, std::uint64_t row) {
      if (probabilities[row] > threshold) states[object] = static_cast<std::uint32_t>(row);
    });
    if (posed_ == SIZE_MAX) continue;
    // An ego that is a track has no pose where it has no row.
    std::uint32_t& state = states[posed_];
    if (state != absent || track(posed_) == no_track || step == present_)
      state = static_cast<std::uint32_t>(*frames_[step]);
  }
}

StateRef Objects::latest(std::size_t object) const {
  int step = present_;
  while (step > 0 && !has_state(object, step)) --step;
  return state(object, step);
}

Velocity Objects::unusual_velocity(const View& view, std::size_t object, int step) const {
  const Velocity measured = view.world.velocity_of(state(object, step));
  if (std::isfinite(measured.x + measured.y)) return measured;
  const auto between = [&](int from, int to) {
    const auto [x, y] =
        velocity_between(view, state(object, from), frames_[from].value(), state(object, to), frames_[to].value());
    return Velocity{static_cast<float>(x), static_cast<float>(y)};
  };
  for (int earlier = step - 1; earlier >= 0; --earlier) {
    if (has_state(object, earlier)) return between(earlier, step);
  }
  // Every object has a past state, so this is its oldest.
  const std::uint64_t stride = view.config.history_step_size;
  if (const auto velocity = velocity_since_last_pose(view, state(object, step), frames_[step].value(), stride)) {
    return {static_cast<float>(velocity->x), static_cast<float>(velocity->y)};
  }
  for (int later = step + 1; later <= present_; ++later) {
    if (has_state(object, later)) return between(step, later);
  }
  return {0, 0};
}

}  // namespace rasterfeed::mtr
