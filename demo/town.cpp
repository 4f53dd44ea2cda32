#include "demo/town.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/base/fail.h"
#include "demo/map_writer.h"
#include "demo/random.h"
#include "demo/streets.h"
#include "demo/traffic.h"
#include "demo/zarr_writer.h"

namespace rasterfeed::demo {
namespace {

constexpr std::int64_t kSecond = 1'000'000'000;
constexpr std::int64_t kFirstTimestamp = 1'600'000'000 * kSecond, kSceneInterval = 3600 * kSecond;

constexpr std::string_view kConfig = R"(# An l5kit 1.5.0 config for the demo town, whose recording is scenes/town.zarr.
format_version: 4
model_params:
  history_num_frames: 10
  future_num_frames: 50
  step_time: 0.1
  render_ego_history: true
raster_params:
  raster_size: [224, 224]
  pixel_size: [0.5, 0.5]
  ego_center: [0.25, 0.5]
  map_type: py_semantic
  satellite_map_key: aerial_map/aerial_map.png  # unused: the town has no satellite image
  semantic_map_key: semantic_map/semantic_map.pb
  dataset_meta_key: meta.json
  filter_agents_threshold: 0.5
  disable_traffic_light_faces: false
  set_origin_to_bottom: true
)";

constexpr double kRange = 80;      // metres
constexpr int kWarmUpSteps = 200;  // until queues have formed
constexpr auto kStepNanoseconds = static_cast<std::int64_t>(kStepSeconds * 1e9);

/// The moving car nearest to `spot`.
std::size_t choose_ego(const std::vector<Body>& bodies, Vec spot) {
  const auto cost = [&](const Body& body) {
    return norm(body.pose.position - spot) + (body.label == label::car && body.speed > 4 ? 0 : 1e4);
  };
  return std::ranges::min_element(bodies, {}, cost) - bodies.begin();
}

Agent agent_row(const Body& body, std::uint64_t track_id, float probability) {
  const auto& [position, heading] = body.pose;
  Agent agent{{position.x, position.y},
              body.extent,
              static_cast<float>(std::atan2(heading.y, heading.x)),
              {static_cast<float>(heading.x * body.speed), static_cast<float>(heading.y * body.speed)},
              track_id};
  agent.label_probabilities[label::unknown] = 1 - probability;
  agent.label_probabilities[body.label] += probability;
  return agent;
}

/// Turns the truth into rows as a tracker would: with a limited range, some doubt and some false tracks.
class Tracker {
 public:
  Tracker(std::size_t bodies, Random random) : random_(random), tracks_(bodies) {}

  std::vector<Agent> observe(const std::vector<Body>& bodies, std::size_t ego) {
    const Pose& from = bodies[ego].pose;
    std::vector<Agent> rows;
    for (std::size_t i = 0; i < bodies.size(); ++i) {
      Track& track = tracks_[i];
      if (i == ego || norm(bodies[i].pose.position - from.position) > kRange) {
        track = {};  // an agent that comes back gets a new id
        continue;
      }
      if (track.id == 0) track = {++last_id_, random_.chance(0.06) ? 0.6F : 1.0F};
      rows.push_back(agent_row(bodies[i], track.id, track.probability));
    }
    if (random_.chance(0.35)) add_ghost(from);
    for (Ghost& ghost : ghosts_) {
      rows.push_back(ghost.row);
      --ghost.frames_left;
    }
    std::erase_if(ghosts_, [](const Ghost& ghost) { return ghost.frames_left == 0; });
    std::ranges::sort(rows, {}, &Agent::track_id);
    return rows;
  }

 private:
  struct Track {
    std::uint64_t id = 0;
    float probability = 0;
  };

  struct Ghost {
    Agent row;
    std::size_t frames_left;
  };

  void add_ghost(const Pose& from) {
    const Vec offset{random_.between(-40, 40), random_.between(-40, 40)};
    const auto size = static_cast<float>(random_.between(0.3, 1.5));
    const Body body{label::unknown, {size, size, 1}, {from.position + offset, from.heading}};
    ghosts_.push_back({agent_row(body, ++last_id_, 1), 1 + random_.below(24)});
  }

  Random random_;
  std::vector<Track> tracks_;
  std::vector<Ghost> ghosts_;
  std::uint64_t last_id_ = 0;
};

std::vector<LightFace> faces_in_range(const Streets& streets, Vec from, double time) {
  std::vector<LightFace> faces;
  for (const Light& light : streets.lights) {
    if (norm(light.position - from) > kRange) continue;
    const auto lit = static_cast<std::size_t>(light.colour(time));
    for (std::size_t i = 0; i < light.face_ids.size(); ++i) {
      const float active = i == lit ? 1 : 0;
      faces.push_back({light.face_ids[i], light.id, {active, 1 - active, 0}});
    }
  }
  return faces;
}

/// Fills the streets with new traffic, and records what one of its cars sees. `start` is in nanoseconds.
Scene record_scene(const Streets& streets, int frames, std::int64_t start, Random random) {
  Traffic traffic(streets, Random(random.next()));
  const std::size_t warm_up = kWarmUpSteps + random.below(kWarmUpSteps / 2);
  for (std::size_t i = 0; i < warm_up; ++i) traffic.step();

  const std::vector<Body> at_start = traffic.bodies();
  const std::size_t ego = choose_ego(at_start, streets.centre + Vec{random.between(-90, 90), random.between(-90, 90)});
  Tracker tracker(at_start.size(), Random(random.next()));

  Scene scene{"demo-car", {}};
  for (int i = 0; i < frames; ++i, traffic.step()) {
    const std::vector<Body> bodies = traffic.bodies();
    const auto& [position, heading] = bodies[ego].pose;
    scene.frames.push_back({start + i * kStepNanoseconds,
                            {position.x, position.y, 0},
                            {heading.x, -heading.y, 0, heading.y, heading.x, 0, 0, 0, 1},
                            tracker.observe(bodies, ego),
                            faces_in_range(streets, position, traffic.time())});
  }
  return scene;
}

}  // namespace

Town make_town(const TownOptions& options) {
  if (options.scenes < 1 || options.frames < 1) {
    fail_input("a town needs at least 1 scene of 1 frame, not {} of {}", options.scenes, options.frames);
  }
  Random random(options.seed);
  Streets streets = make_streets(random);
  Town town;
  for (int i = 0; i < options.scenes; ++i) {
    const std::int64_t start = kFirstTimestamp + i * kSceneInterval;
    town.scenes.push_back(record_scene(streets, options.frames, start, Random(random.next())));
  }
  town.map = std::move(streets.map);
  return town;
}

void write_town(const fs::path& data_root, const TownOptions& options) {
  const Town town = make_town(options);
  write_zarr(data_root / "scenes" / "town.zarr", town.scenes);
  write_map(data_root, town.map);
  write_file(data_root / "config.yaml", kConfig);
}

}  // namespace rasterfeed::demo
