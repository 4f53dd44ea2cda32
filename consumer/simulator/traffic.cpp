#include "consumer/simulator/traffic.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "consumer/simulator/geometry.h"
#include "consumer/simulator/journey.h"
#include "consumer/simulator/path.h"
#include "consumer/simulator/state.h"

namespace rasterfeed::sim {
namespace {

using Driver = Traffic::Driver;
using Phase = Traffic::Phase;
using StopLine = Traffic::StopLine;

// IDM's parameters, in metres and seconds. They are those of a brisk driver in a town, because a more careful one
// would fall behind most recordings.
constexpr double speeding_up = 2;
constexpr double usual_braking = 3;
constexpr double hardest_braking = 9;
constexpr double headway = 1;
constexpr double least_gap = 1.5;

constexpr double least_path_metres = 2;  // A vehicle that goes less far is parked, or waits throughout.
constexpr double level_metres = 3.5;     // Whatever is higher or lower than this is on another road.

/// An agent as it is in the frame that the step leaves.
struct Obstacle {
  Point position;
  float yaw, length, width;
  std::uint32_t track;
  double z;
  double speed = 0;
  bool is_simulated = false;
};

/// What a driver must keep its distance from.
struct Leader {
  double gap = INFINITY;  ///< From the driver's front, in metres.
  double speed = 0;
  bool is_simulated = false;
};

/// IDM's acceleration behind a leader, for a driver who would like to go faster.
double acceleration_behind(const Leader& leader, double speed) {
  const double closing = speed * (speed - leader.speed) / (2 * std::sqrt(speeding_up * usual_braking));
  const double ratio = (least_gap + std::max(speed * headway + closing, 0.0)) / std::max(leader.gap, 0.01);
  return speeding_up * (1 - ratio * ratio);
}

/// The constant braking that just avoids the leader.
double braking_for(const Leader& leader, double speed) {
  const double closing = std::max(speed - leader.speed, 0.0);
  return closing * closing / (2 * std::max(leader.gap, 0.01));
}

double sight_at(double speed) { return 10 + speed * headway + speed * speed / (2 * usual_braking); }

/// The place and the speed of a track's recording, which is taken to be steady across its gaps.
struct Schedule {
  double metres;
  double speed;
};
std::optional<Schedule> schedule_at(const Path& path, const Paths& paths, std::uint64_t frame) {
  constexpr std::ptrdiff_t sightings_around = 2;  // They even out the noise in a speed.
  const std::span<const Path::Sighting> all = path.sightings();
  const std::ptrdiff_t next = std::ssize(all) - std::ssize(path.sightings_from(frame));
  if (next == std::ssize(all)) return std::nullopt;
  const auto speed_between = [&](const Path::Sighting& from, const Path::Sighting& to) {
    return &from == &to ? 0 : (to.metres - from.metres) / (paths.seconds_at(to.frame) - paths.seconds_at(from.frame));
  };
  const double early = paths.seconds_at(all[next].frame) - paths.seconds_at(frame);
  return Schedule{all[next].metres - early * speed_between(all[std::max<std::ptrdiff_t>(next - 1, 0)], all[next]),
                  speed_between(all[std::max<std::ptrdiff_t>(next - sightings_around, 0)],
                                all[std::min(next + sightings_around, std::ssize(all) - 1)])};
}

/// The middles of the starts of the lanes with lights, wherever these drivers go.
std::vector<Point> find_lit_lanes(const World& world, std::span<const Driver> drivers) {
  Point least{INFINITY, INFINITY};
  Point most{-INFINITY, -INFINITY};
  for (const Driver& driver : drivers) {
    for (const Path::Corner& corner : driver.path->corners_within(0, INFINITY)) {
      least = {std::min(least.x, corner.pose.x), std::min(least.y, corner.pose.y)};
      most = {std::max(most.x, corner.pose.x), std::max(most.y, corner.pose.y)};
    }
  }
  const MapArrays& map = world.map();
  std::vector<Point> starts;
  const double reach = std::max(most.x - least.x, most.y - least.y) / 2 + 5;
  for (const std::uint32_t shape : world.shapes_near((least + most) * 0.5, reach)) {
    const Rows points = world.points_of(shape);
    if (map.face_starts[shape] == map.face_starts[shape + 1] || points.size() < 2) continue;
    const std::uint64_t right = map.kinds[shape] == ShapeKind::lane ? points.end - 1 : points.begin;
    starts.push_back(Point{map.x[points.begin] + map.x[right], map.y[points.begin] + map.y[right]} * 0.5);
  }
  return starts;
}

std::vector<StopLine> find_stop_lines(const World& world, const Path& path, std::span<const Point> lit_lanes) {
  constexpr double beside_metres = 2.5;
  const std::span<const Path::Corner> corners = path.corners_within(0, INFINITY);
  const Point middle = position_of(path.pose_at(path.length() / 2));
  std::vector<StopLine> lines;
  for (const Point start : lit_lanes) {
    if (norm(start - middle) > path.length() / 2 + beside_metres) continue;
    const auto [metres, distance, corner] = Path::nearest(corners, start);
    const auto is_same = [at = metres](const StopLine& line) { return std::abs(line.metres - at) < 0.5; };
    if (distance > beside_metres || metres <= 0 || metres >= path.length() || std::ranges::any_of(lines, is_same))
      continue;
    if (!turns_right_on_red(world, path, metres)) lines.push_back({metres, was_red(world, path, metres)});
  }
  std::ranges::sort(lines, {}, &StopLine::metres);
  return lines;
}

/// The frame that a step leaves, as its drivers see it.
class Surroundings {
 public:
  Surroundings(const EpisodeState& state, std::span<const Driver> drivers) : state_(state) {
    static thread_local AgentColumns scratch;
    static thread_local std::vector<Obstacle> obstacles;
    static thread_local std::vector<std::int32_t> obstacle_of;  // For each path.
    const Paths& paths = *state.paths;
    obstacles.clear();
    obstacle_of.assign(paths.all().size(), -1);
    const Agents agents = state.episode->agents(state.frame - 1, true, scratch);
    for (std::size_t row = 0; row < agents.size(); ++row) {
      const Path* const path = paths.find(agents.tracks[row]);
      if (path == nullptr || !state.episode->is_observed(agents.probabilities[row])) continue;
      obstacle_of[path - paths.all().data()] = static_cast<std::int32_t>(obstacles.size());
      obstacles.push_back({agents.centroids[row], agents.yaws[row], agents.extents[row][0], agents.extents[row][1],
                           agents.tracks[row], path->corner_before(0).z});
    }
    const auto describe = [&](const Path* path, double metres, double speed, bool is_simulated) {
      if (path == nullptr || obstacle_of[path - paths.all().data()] < 0) return;
      Obstacle& obstacle = obstacles[obstacle_of[path - paths.all().data()]];
      obstacle.z = path->corner_before(metres).z;
      obstacle.speed = speed;
      obstacle.is_simulated = is_simulated;
    };
    for (const Driver& driver : drivers)
      describe(driver.path, driver.metres, driver.speed, driver.phase == Phase::late);
    for (const ControlledAgent& agent : state.agents) describe(agent.path, agent.metres, agent.now.speed, true);
    obstacles_ = obstacles;
  }

  /// Of the agents that stand in the driver's way, the one that it must brake hardest for.
  Leader leader_of(const Driver& driver) const {
    const Path& path = *driver.path;
    const double front = path.extent[0] / 2;
    const double sight = front + sight_at(driver.speed);
    const std::span<const Path::Corner> corners = path.corners_within(driver.metres, driver.metres + sight);
    const double beyond = corners.back().metres == path.length() ? front + 2 * least_gap : 0;
    // All of the stretch lies within a strip along its chord, which rules out nearly all agents at once.
    const Point origin = position_of(corners.front().pose);
    const Point chord = position_of(corners.back().pose) - origin;
    const Point axis = norm(chord) > 0 ? chord * (1 / norm(chord)) : corners.front().direction;
    Point least{}, most{};
    const auto cover = [&](Point point) {
      const auto [x, y] = seen_from(origin, axis, point);
      least = {std::min(least.x, x), std::min(least.y, y)};
      most = {std::max(most.x, x), std::max(most.y, y)};
    };
    for (const Path::Corner& corner : corners) cover(position_of(corner.pose));
    cover(position_of(corners.back().pose) + corners.back().direction * beyond);

    Leader leader;
    for (const Obstacle& other : obstacles_) {
      const double margin = (path.extent[1] + other.length + other.width) / 2;
      const auto [x, y] = seen_from(origin, axis, other.position);
      if (y < least.y - margin || y > most.y + margin || x < least.x - margin || x > most.x + margin) continue;
      if (other.track == path.track) continue;
      const std::optional<Leader> found = in_the_way(driver, corners, beyond, other);
      if (found && acceleration_behind(*found, driver.speed) < acceleration_behind(leader, driver.speed))
        leader = *found;
    }
    return leader;
  }

  /// The nearest red light that the driver can still stop at, as a leader that stands.
  Leader light_of(const Driver& driver) const {
    constexpr double most_braking = 6;
    constexpr double yellow_seconds = 3;
    const Path& path = *driver.path;
    for (const StopLine& line : driver.stop_lines) {
      const double away = line.metres - driver.metres;
      if (away > sight_at(driver.speed) + path.extent[0]) break;
      if (driver.phase != Phase::late && !line.was_run) continue;
      if (away <= 0 || braking_for({away}, driver.speed) > most_braking) continue;
      // The light at the time of arrival stands in for the yellow light, which many sources lack.
      const double arrival =
          state_.paths->seconds_at(state_.frame) + std::min(away / (driver.speed + 0.1), yellow_seconds);
      std::uint64_t frame = state_.frame;
      while (frame < state_.last_frame && state_.paths->seconds_at(frame) < arrival) ++frame;
      const World& world = state_.episode->recorded_world();
      if (is_red(world, path, line.metres, state_.frame) || is_red(world, path, line.metres, frame)) {
        return {away - path.extent[0] / 2 + least_gap / 2};
      }
    }
    return {};
  }

  /// An agent that would appear on top of a simulated one, or too near it to stop, waits out of sight.
  bool has_room_for(const Driver& driver) const {
    const Path& path = *driver.path;
    const Path::Corner& start = path.corner_before(0);
    return std::ranges::none_of(obstacles_, [&](const Obstacle& other) {
      if (!other.is_simulated || std::abs(other.z - start.z) > level_metres) return false;
      const auto [ahead, aside] = seen_from(position_of(start.pose), start.direction, other.position);
      const double gap = std::abs(ahead) - (path.extent[0] + other.length) / 2;
      const double speed = other.speed * dot(start.direction, direction_of(other.yaw));
      const double braking =
          ahead > 0 ? braking_for({gap, speed}, driver.speed) : braking_for({gap, driver.speed}, speed);
      return std::abs(aside) < (path.extent[1] + other.width) / 2 + 0.5 && (gap < least_gap || braking > usual_braking);
    });
  }

 private:
  static std::optional<Leader> in_the_way(const Driver& driver, std::span<const Path::Corner> corners, double beyond,
                                          const Obstacle& other) {
    const Path& path = *driver.path;
    const auto [metres, distance, corner] = Path::nearest(corners, other.position, beyond);
    if (metres <= driver.metres || std::abs(other.z - corner->z) > level_metres) return std::nullopt;
    const auto [along, across] = seen_from({}, corner->direction, direction_of(other.yaw));
    const double half_length = (std::abs(along) * other.length + std::abs(across) * other.width) / 2;
    const double half_width = (std::abs(across) * other.length + std::abs(along) * other.width) / 2;
    const double gap = metres - driver.metres - half_length - path.extent[0] / 2;
    // Recorded boxes are noisy. They graze parked cars, and one car sometimes has two.
    const double clearance = other.is_simulated ? 0.2 : -0.3;
    if (distance > half_width + path.extent[1] / 2 + clearance || (gap < 0 && !other.is_simulated)) return std::nullopt;
    return Leader{gap, std::max(other.speed * along, 0.0), other.is_simulated};
  }

  const EpisodeState& state_;
  std::span<const Obstacle> obstacles_;
};

/// A recorded driver knew what the other recorded agents would do, so only danger makes it leave its schedule for them.
bool disturbs(const Leader& leader, double speed) {
  return leader.is_simulated ? acceleration_behind(leader, speed) < -0.5 : braking_for(leader, speed) > usual_braking;
}

/// A late driver hurries a little, but slows down where its recording did, as in bends and at stop signs.
void drive_late(Driver& driver, double most_acceleration, const std::optional<Schedule>& schedule, double seconds) {
  const double wanted = std::max(1.1 * driver.path->corner_before(driver.metres).speed + 1, 4.0);
  const double square = driver.speed * driver.speed / (wanted * wanted);
  double acceleration = std::max(speeding_up * (1 - square * square), -usual_braking);
  if (schedule) {  // It must be able to slow down to its recording's speed by the time that it has caught up.
    const double lag = std::max(schedule->metres - driver.metres - driver.speed * seconds, 0.0);
    const double most = std::sqrt(schedule->speed * schedule->speed + 2 * usual_braking * lag);
    acceleration = std::min(acceleration, std::max((most - driver.speed) / seconds, -usual_braking));
  }
  acceleration = std::max(std::min(acceleration, most_acceleration), -hardest_braking);
  const double moving = acceleration < 0 ? std::min(seconds, -driver.speed / acceleration) : seconds;
  driver.metres += driver.speed * moving + acceleration * moving * moving / 2;
  driver.speed = std::max(driver.speed + acceleration * moving, 0.0);
}

/// Returns whether the driver is in the frame that the step enters.
bool move(Driver& driver, const Surroundings& surroundings, const std::optional<Schedule>& schedule, double seconds) {
  if (driver.phase == Phase::coming) {
    if (!schedule) {
      driver.phase = Phase::gone;
      return false;
    }
    if (schedule->metres == 0) driver.speed = schedule->speed;
    if (!surroundings.has_room_for(driver)) return false;
    driver.phase = schedule->metres == 0 || !driver.reacts ? Phase::on_time : Phase::late;
    return true;
  }
  const Leader leader = surroundings.leader_of(driver);
  const Leader light = surroundings.light_of(driver);
  const bool waits_at_light = light.gap < 2 * least_gap || braking_for(light, driver.speed) > usual_braking / 2;
  if (driver.phase == Phase::late || disturbs(leader, driver.speed) || waits_at_light) {
    driver.phase = Phase::late;
    drive_late(driver, std::min(acceleration_behind(leader, driver.speed), acceleration_behind(light, driver.speed)),
               schedule, seconds);
    if (schedule ? driver.metres < schedule->metres : driver.metres < driver.path->length()) return true;
  }
  driver.phase = schedule ? Phase::on_time : Phase::gone;
  if (schedule) driver.metres = schedule->metres, driver.speed = schedule->speed;
  return schedule.has_value();
}

}  // namespace

Traffic::Traffic(const EpisodeState& state) {
  for (const Path& path : state.paths->all()) {
    const bool is_on_wheels = path.agent_class >= AgentClass::car && path.agent_class <= AgentClass::motorcyclist;
    const bool reacts = is_on_wheels && path.length() >= least_path_metres;
    const bool appears_later = path.sightings()[0].frame > state.frame;
    if (!reacts && !appears_later) continue;
    if (std::ranges::count(state.agents, path.track, &ControlledAgent::track) > 0) continue;
    Driver& driver = drivers_.emplace_back(Driver{&path, {}, reacts});
    if (appears_later) continue;
    driver.phase = Phase::on_time;
    driver.speed = schedule_at(path, *state.paths, state.frame).value().speed;
  }
  const World& world = state.episode->recorded_world();
  if (drivers_.empty() || world.map().kinds.empty() || !state.episode->source().road().has_lights) return;
  const std::vector<Point> lit_lanes = find_lit_lanes(world, drivers_);
  const auto lines = std::make_shared<std::vector<std::vector<StopLine>>>(drivers_.size());
  for (std::size_t i = 0; i < drivers_.size(); ++i) {
    if (drivers_[i].reacts) drivers_[i].stop_lines = (*lines)[i] = find_stop_lines(world, *drivers_[i].path, lit_lanes);
  }
  stop_lines_ = lines;
}

void Traffic::advance(const EpisodeState& state) {
  if (drivers_.empty()) return;
  Episode& episode = *state.episode;
  const double seconds = episode.seconds_before(state.frame);
  const Surroundings surroundings(state, drivers_);
  for (Driver& driver : drivers_) {
    const Path& path = *driver.path;
    if (driver.phase == Phase::gone || state.frame < path.sightings()[0].frame) continue;
    const bool is_ego = path.track == episode.ego_track();
    if (!driver.reacts && driver.phase == Phase::on_time) continue;
    if (!move(driver, surroundings, schedule_at(path, *state.paths, state.frame), seconds)) {
      if (!is_ego) episode.remove_track(state.frame, path.track);
    } else if (driver.phase == Phase::late) {
      const Pose pose = path.pose_at(driver.metres);
      if (is_ego) {
        episode.set_ego(state.frame, pose);
      } else {
        episode.set_row(state.frame, {pose.x, pose.y, path.extent, static_cast<float>(pose.yaw), 1, path.track,
                                      AgentRow::not_stored, path.agent_class});
      }
    }
  }
}

}  // namespace rasterfeed::sim
