#include "producer/sample/world/subject.h"

#include <algorithm>
#include <cwchar>

namespace rasterfeed {
namespace {

constexpr double most_metres = 1e9;

/// Of rows that share a frame and a track, l5kit centres on the first that passes the threshold.
std::uint64_t first_passing_row(const Scenes& scenes, const Subject& subject, double threshold) {
  const Rows agents = scenes.frame_agents[subject.frame];
  const auto tracks = scenes.agent_track.rows(agents.begin, agents.end);
  for (std::uint64_t row = agents.begin; row < agents.end; ++row) {
    if (tracks[row - agents.begin] == subject.track && scenes.agent_probability[row] > static_cast<float>(threshold)) {
      return row;
    }
  }
  fail_input(
      "{}: agents row {} has label_probabilities of {}, not above filter_agents_threshold, {}; leave it out of "
      "the selection, or lower the threshold",
      scenes.folder.source(), subject.row, scenes.agent_probability[subject.row], threshold);
}

}  // namespace

Subject find_subject(const Scenes& scenes, const SourceSpec& source, SampleRef sample) {
  const bool ego = sample.ego != 0;
  if (sample.row >= (ego ? scenes.frame_ego.size() : scenes.agent_yaw.size())) {
    fail(ErrorKind::index, "{}: there is no row {}", scenes.folder.source(), sample.row);
  }
  const Place place = ego ? scenes.place_of_frame(sample.row) : scenes.place_of_agent(sample.row);
  Subject subject{place.scene, place.frame, scenes.scene_frames[place.scene], ego, sample.row};
  if (source.frame_limit != 0) {
    subject.frames.end = subject.frames.begin + std::min(subject.frames.size(), source.frame_limit);
  }
  if (ego) {
    const EgoPose& pose = scenes.frame_ego[place.frame];
    subject.position = {pose.x, pose.y};
    subject.yaw = pose.yaw;
    if (scenes.scene_ego_track) subject.track = (*scenes.scene_ego_track)[place.scene];
    if (const auto row = subject.track == no_track ? std::nullopt : row_in(scenes, subject, place.frame)) {
      std::ranges::copy(scenes.agent_extent[*row], subject.vehicle_extent.begin());
    }
  } else {
    subject.track = scenes.agent_track[sample.row];
    subject.row = first_passing_row(scenes, subject, source.config.filter_agents_threshold);
    subject.position = scenes.agent_centroid[subject.row];
    subject.yaw = scenes.agent_yaw[subject.row];
  }
  if (!(std::abs(subject.position.x) + std::abs(subject.position.y) < most_metres && std::isfinite(subject.yaw))) {
    refuse_row(scenes, ego, subject.row);
  }
  return subject;
}

std::size_t find_track(std::span<const std::uint32_t> tracks, std::uint32_t track) {
  static_assert(sizeof(wchar_t) == sizeof track, "wmemchr is the C library's vector search for 32 bits");
  const auto* first = reinterpret_cast<const wchar_t*>(tracks.data());
  const wchar_t* found = tracks.empty() ? nullptr : std::wmemchr(first, static_cast<wchar_t>(track), tracks.size());
  return found == nullptr ? tracks.size() : found - first;
}

std::optional<std::uint64_t> row_in(const Scenes& scenes, const Subject& subject, std::uint64_t frame) {
  const Rows agents = scenes.frame_agents[frame];
  const auto tracks = scenes.agent_track.rows(agents.begin, agents.end);
  const std::size_t found = find_track(tracks, subject.track);
  return found == tracks.size() ? std::nullopt : std::optional(agents.begin + found);
}

Matrix<3> raster_from_local(const Config& config) {
  const double scale = 1 / config.pixel_size;
  const auto [width, height] = config.raster_size;
  const double x = config.ego_center[0] * width;
  const double y = config.ego_center[1] * height;
  if (config.set_origin_to_bottom) return {{{scale, 0, x}, {0, -scale, height - y}, {0, 0, 1}}};
  return {{{scale, 0, x}, {0, scale, y}, {0, 0, 1}}};
}

void refuse_row(const Scenes& scenes, bool ego, std::uint64_t row) {
  constexpr const char* fix = "one of them is not finite or is too large: repair the row, or leave its scene out";
  if (ego && scenes.scene_ego_track) {
    const std::uint64_t scene = scenes.scene_frames.owner_of(row);
    fail_input(
        "{}: the recording vehicle is not valid in frame {} of scene {}; use an agent dataset, or leave that scene out",
        scenes.folder.source(), row - scenes.scene_frames[scene].begin, scene);
  }
  if (ego) {
    const EgoPose& pose = scenes.frame_ego[row];
    fail_input("{}: frames row {} has ego_translation ({}, {}) and an ego_rotation of yaw {}; {}",
               scenes.folder.source(), row, pose.x, pose.y, pose.yaw, fix);
  }
  fail_input("{}: agents row {} has centroid ({}, {}), extent ({}, {}) and yaw {}; {}", scenes.folder.source(), row,
             scenes.agent_centroid[row].x, scenes.agent_centroid[row].y, scenes.agent_extent[row][0],
             scenes.agent_extent[row][1], scenes.agent_yaw[row], fix);
}

}  // namespace rasterfeed
