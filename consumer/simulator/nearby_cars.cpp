#include "consumer/simulator/nearby_cars.h"

#include <algorithm>
#include <cmath>

namespace rasterfeed::sim {

std::vector<std::uint32_t> cars_near_ego(const Episode& episode, std::uint64_t frame, double close, double far,
                                         std::span<const std::uint32_t> driven) {
  const Pose ego = episode.ego_pose(frame, Episode::Version::edited);
  const std::span<const LabelRow> of_scene = episode.source().mixed_labels(episode.scene());
  const std::span<const LabelRow> mixed(std::ranges::lower_bound(of_scene, frame, {}, &LabelRow::frame),
                                        std::ranges::upper_bound(of_scene, frame, {}, &LabelRow::frame));
  std::vector<std::uint32_t> cars;
  for (const AgentRow& row : episode.rows(frame, Episode::Version::edited)) {
    const double distance = std::sqrt((ego.x - row.x) * (ego.x - row.x) + (ego.y - row.y) * (ego.y - row.y));
    if (!(distance < (std::ranges::count(driven, row.track) > 0 ? far : close))) continue;
    if (row.track == episode.ego_track() || std::ranges::count(cars, row.track) > 0) continue;
    float probability = row.agent_class == AgentClass::car ? row.probability : 0;
    if (const auto labels = std::ranges::find(mixed, row.track, &LabelRow::track);
        labels != mixed.end() && !episode.has_edited_row(frame, row.track)) {
      probability = labels->probabilities[static_cast<std::size_t>(AgentClass::car)];
    }
    if (episode.is_observed(probability)) cars.push_back(row.track);
  }
  return cars;
}

}  // namespace rasterfeed::sim
