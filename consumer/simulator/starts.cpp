#include "consumer/simulator/starts.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/base/random.h"

namespace rasterfeed::sim {
namespace {

bool has_present(const OpenSource& source, std::uint64_t scene) {
  return source.scenarios && source.scenarios->scene_present[scene] != no_frame;
}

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

/// Lists the best episodes of `starts.seconds`. One with a second of past is better than any without, and then the
/// longer one is better.
void list_timed_episodes(const OpenSource& source, std::span<const Stretch> stretches, const Starts& starts,
                         std::span<const EgoPose> needed_ego, std::uint64_t key_step, std::vector<Rows>& found) {
  constexpr double wanted_past = 0.99;  // Timestamps jitter.
  const Rows rows = source.scenes.scene_frames[stretches.front().scene];
  const std::span<const std::int64_t> stamps = source.scenes.frame_timestamp.rows(rows);
  static thread_local std::vector<double> times;
  times.assign(1, 0);
  for (std::size_t frame = 1; frame < stamps.size(); ++frame) {
    // The rule is that of Episode::seconds_before().
    const bool is_nominal = source.scenes.conventions.follows_l5kit || stamps[frame] <= stamps[frame - 1];
    const auto nanoseconds = static_cast<std::uint64_t>(stamps[frame]) - static_cast<std::uint64_t>(stamps[frame - 1]);
    times.push_back(times.back() +
                    (is_nominal ? source.spec.config.step_time : static_cast<double>(nanoseconds) / 1e9));
  }
  std::pair<double, double> best{-1, -1};
  for (const Stretch& stretch : stretches) {
    const std::uint64_t end = stretch.end_frame;
    for (std::uint64_t first = stretch.first_frame, last = first + 1; first + 1 < end; ++first) {
      const auto miss_at = [&](std::uint64_t frame) { return times[frame] - times[first] - starts.seconds; };
      last = std::max(last, first + 1);
      while (last + 1 < end && miss_at(last) + miss_at(last + 1) < 0) ++last;
      if (first % key_step != 0) continue;
      if (!needed_ego.empty() && std::isnan(needed_ego[first].x + needed_ego[first].y + needed_ego[first].yaw))
        continue;
      const bool is_whole = last + 1 < end || 2 * miss_at(last) + times[last] - times[last - 1] >= 0;
      const std::pair merit{std::min(times[first], wanted_past), is_whole ? INFINITY : times[last] - times[first]};
      // A present frame is taken however little follows it.
      if (starts.at != StartAt::present || !has_present(source, stretch.scene)) {
        if (merit < best) continue;
        if (best < merit) found.clear();
        best = merit;
      }
      found.push_back({first, last + 1});
    }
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
    if (starts.seconds > 0) return list_timed_episodes(source, stretches, starts, needed_ego, key_step, found);
    for (const Stretch& stretch : stretches) list_episodes(stretch, starts, needed_ego, key_step, found);
  };
  // Between two key frames, an agent's first pose and speed would leak the next key frame, and differ from what the
  // first observation shows. Only a scene that is too short to wait for a key frame begins there.
  const std::uint64_t key_step = scenarios && scenarios->scene_key_step ? (*scenarios->scene_key_step)[scene] : 1;
  list(std::max<std::uint64_t>(key_step, 1));
  if (found.empty() && key_step > 1) list(1);
  if (found.empty()) return std::nullopt;

  if (starts.at == StartAt::random) return found[mix(random_key) % found.size()];
  if (starts.at == StartAt::first || !has_present(source, scene)) return found.front();
  const std::uint32_t present = scenarios->scene_present[scene];
  return std::ranges::min(found, {}, [&](Rows frames) {
    return std::abs(static_cast<std::int64_t>(frames.begin) + starts.lead_in - std::int64_t{present});
  });
}

}  // namespace rasterfeed::sim
