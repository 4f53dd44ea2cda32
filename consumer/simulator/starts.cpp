#include "consumer/simulator/starts.h"

#include <algorithm>
#include <cmath>

#include "common/base/random.h"

namespace rasterfeed::sim {
namespace {

/// Lists the episodes of one stretch whose first observation is of a multiple of `key_step`.
void list_episodes(const Stretch& stretch, const Starts& starts, std::span<const EgoPose> needed_ego,
                   std::uint64_t key_step, std::vector<Rows>& found) {
  const std::uint64_t end = stretch.end_frame;
  const std::uint64_t lead_in = starts.lead_in;
  const std::uint64_t least = std::max(starts.frames, starts.lead_in + 2);
  const bool takes_only_first = starts.at == StartAt::first || (starts.at == StartAt::random && starts.frames == 0);
  std::uint64_t gap = stretch.first_frame;  // The next frame that lacks the ego, or the end.
  for (std::uint64_t first = stretch.first_frame; first + least <= end; ++first) {
    if ((first + lead_in) % key_step != 0) continue;
    gap = needed_ego.empty() ? end : std::max(gap, first);
    while (gap < end && !std::isnan(needed_ego[gap].x + needed_ego[gap].y + needed_ego[gap].yaw)) ++gap;
    const Rows frames{first, starts.frames == 0 ? end : first + least};
    if (frames.end <= gap) found.push_back(frames);
    if (takes_only_first) return;
  }
}

}  // namespace

std::span<const Stretch> stretches_of(const Starts& starts, std::int64_t scene_id) {
  return {std::ranges::lower_bound(starts.stretches, scene_id, {}, &Stretch::scene_id),
          std::ranges::upper_bound(starts.stretches, scene_id, {}, &Stretch::scene_id)};
}

std::optional<Rows> choose_frames(const OpenSource& source, std::span<const Stretch> stretches, const Starts& starts,
                                  bool needs_ego, std::uint64_t random_key) {
  static thread_local std::vector<Rows> found;
  const std::uint64_t scene = stretches.front().scene;
  const std::optional<ScenarioColumns>& scenarios = source.scenarios;
  std::span<const EgoPose> needed_ego;
  if (needs_ego) needed_ego = source.scenes.frame_ego.rows(source.scenes.scene_frames[scene]);
  const auto list = [&](std::uint64_t key_step) {
    found.clear();
    for (const Stretch& stretch : stretches) list_episodes(stretch, starts, needed_ego, key_step, found);
  };
  // Between two key frames, an agent's first pose and speed would leak the next key frame, and differ from what the
  // first observation shows. Only a scene that is too short to wait for a key frame begins there.
  const std::uint64_t key_step = scenarios && scenarios->scene_key_step ? (*scenarios->scene_key_step)[scene] : 1;
  list(std::max<std::uint64_t>(key_step, 1));
  if (found.empty() && key_step > 1) list(1);
  if (found.empty()) return std::nullopt;

  if (starts.at == StartAt::random) return found[mix(random_key) % found.size()];
  const std::uint32_t present = scenarios ? scenarios->scene_present[scene] : no_frame;
  if (starts.at == StartAt::first || present == no_frame) return found.front();
  return std::ranges::min(found, {}, [&](Rows frames) {
    return std::abs(static_cast<std::int64_t>(frames.begin) + starts.lead_in - std::int64_t{present});
  });
}

}  // namespace rasterfeed::sim
