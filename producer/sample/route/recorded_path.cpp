#include "producer/sample/route/recorded_path.h"

#include <algorithm>

#include "common/base/limits.h"

namespace rasterfeed::routing {
namespace {

constexpr double waypoint_metres = 2.5;
constexpr double fastest_reversing = 4;  // Metres a second. A faster track has its yaw the wrong way round.
constexpr double longest_step = 20;      // Across a longer gap, the direction of the step says little.

struct Sighting {
  std::uint64_t frame;
  StateRef ref;
  Point position;
};

void find_sightings(const World& recording, std::uint32_t track, std::vector<Sighting>& sightings) {
  const SceneArrays& scene = recording.scene();
  sightings.clear();
  for (std::uint64_t frame = scene.first_frame; frame + 1 < scene.first_frame + scene.agent_starts.size(); ++frame) {
    StateRef ref{true, frame};
    if (track != scene.ego_track) {
      const std::optional<std::uint64_t> row = recording.find_row(track, recording.rows_in(frame));
      if (!row) continue;
      ref = {false, *row};
    }
    const EgoPose& ego = scene.ego_poses[frame];
    const Point position = ref.ego ? Point{ego.x, ego.y} : scene.agents.centroids[ref.at];
    if (std::abs(position.x) + std::abs(position.y) < 2 * limits::metres_from_origin) {
      sightings.push_back({frame, ref, position});
    }
  }
}

double seconds_from(const World& recording, std::uint64_t from, std::uint64_t to) {
  const std::span<const std::int64_t> times = recording.scene().timestamps;
  if (times[to] <= times[from]) return 0.1 * static_cast<double>(to - from);  // A zarr may leave them at 0.
  return static_cast<double>(static_cast<std::uint64_t>(times[to]) - static_cast<std::uint64_t>(times[from])) / 1e9;
}

/// A perception system's yaw is sometimes far off, where its positions are not. The path's own direction then serves.
void correct_headings(std::vector<Waypoint>& waypoints) {
  for (std::size_t i = 0; i < waypoints.size(); ++i) {
    Point motion{};
    for (const std::size_t to : {i, i + 1}) {
      if (to == 0 || to == waypoints.size() || waypoints[to].is_reversing || waypoints[to].step > longest_step)
        continue;
      motion = motion + (waypoints[to].position - waypoints[to - 1].position);
    }
    const double length = norm(motion);
    if (length >= waypoint_metres && dot(motion, waypoints[i].heading) < 0.8 * length) {
      waypoints[i].heading = motion * (1 / length);
    }
  }
}

}  // namespace

void RecordedPath::read(const World& recording, std::uint32_t track) {
  static thread_local std::vector<Sighting> sightings;
  find_sightings(recording, track, sightings);
  waypoints.clear();
  if (sightings.empty()) return;

  // Lyft's classes flicker, so the waypoints vote.
  std::size_t vehicles = 0;
  std::size_t cycles = 0;
  const Sighting* last = nullptr;
  const auto heading_of = [&](const Sighting& one) {
    const double yaw = recording.state(one.ref).yaw;
    return std::isfinite(yaw) ? direction_of(yaw) : Point{};
  };
  const auto add = [&](const Sighting& one, double step, double seconds, bool is_reversing) {
    using enum AgentClass;
    const AgentClass its_class = one.ref.ego ? car : recording.scene().agents.classes[one.ref.at];
    vehicles += its_class >= car && its_class <= motorcyclist ? 1 : 0;
    cycles += its_class == bicycle || its_class == cyclist ? 1 : 0;
    waypoints.push_back({recording.scene().first_frame_row + one.frame, one.position, recording.z_of(one.ref),
                         heading_of(one), step, seconds, is_reversing});
    last = &one;
  };
  add(sightings[0], 0, 0, false);
  for (const Sighting& one : sightings) {
    const Point motion = one.position - last->position;
    const double least = &one == &sightings.back() && waypoints.size() > 1 ? 1 : waypoint_metres;
    if (dot(motion, motion) < least * least) continue;
    const double step = norm(motion);
    const double seconds = seconds_from(recording, last->frame, one.frame);
    const bool is_backwards = dot(motion, heading_of(one)) < -step / 2 &&
                              dot(motion, waypoints.back().heading) < -step / 2 && step < fastest_reversing * seconds;
    // A box that jitters is not backing up.
    if (!is_backwards || step >= most_straying) add(one, step, seconds, is_backwards);
  }
  if (waypoints.size() == 1) {
    // A track that stays where it is has its best pose in the middle, since a detector's first guess is its worst.
    waypoints.clear();
    vehicles = cycles = 0;
    add(sightings[sightings.size() / 2], 0, 0, false);
  }
  correct_headings(waypoints);
  const auto is_near_start = [this](const Waypoint& one) { return norm(one.position - waypoints[0].position) < 8; };
  may_be_parked = track != recording.scene().ego_track && std::ranges::all_of(waypoints, is_near_start);
  is_cycle = 2 * cycles >= vehicles;
  if (2 * vehicles < waypoints.size()) waypoints.clear();
}

}  // namespace rasterfeed::routing
