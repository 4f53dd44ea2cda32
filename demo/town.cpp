#include "demo/town.h"

#include <utility>

#include "common/base/fail.h"
#include "demo/map_writer.h"
#include "demo/recorder.h"
#include "demo/streets.h"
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
