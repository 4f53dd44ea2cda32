#include "tests/support/streams.h"

#include "demo/town.h"
#include "demo/zarr_writer.h"

namespace rasterfeed::test {

void append(Stream& stream, const Batch& batch) {
  for (const Array& array : batch.arrays) stream[array.key].append(static_cast<const char*>(array.data), array.bytes());
}

Stream read_all(Epoch epoch, const std::function<void(int)>& after_batch) {
  Stream stream;
  int batches = 0;
  while (const auto batch = epoch.next()) {
    append(stream, *batch);
    if (after_batch) after_batch(++batches);
  }
  return stream;
}

::testing::AssertionResult same_stream(const Stream& got, const Stream& wanted) {
  if (wanted.empty() || got.size() != wanted.size()) {
    return ::testing::AssertionFailure() << got.size() << " keys, and " << wanted.size() << " were expected";
  }
  for (const auto& [key, bytes] : wanted) {
    const std::string& other = got.at(key);
    if (other == bytes) continue;
    const auto at = std::mismatch(other.begin(), other.end(), bytes.begin(), bytes.end()).first - other.begin();
    return ::testing::AssertionFailure() << key << " differs from byte " << at << "; it has " << other.size()
                                         << " bytes, and " << bytes.size() << " were expected";
  }
  return ::testing::AssertionSuccess();
}

Batch whole_batch(const Dataset& dataset) {
  Loader loader(dataset, {.batch_size = dataset.size(), .image_dtype = DType::uint8, .renderers = {Renderer::cpu, 1}});
  return loader.epoch().next().value();
}

Source write_small_town(const fs::path& data) {
  demo::write_town(data, {.scenes = 2, .frames = small_town_frames / 2});
  return {{.history_num_frames = 2, .future_num_frames = 5, .raster_size = {72, 50}, .pixel_size = 1},
          data,
          "scenes/town.zarr"};
}

demo::Agent car(std::uint64_t track, double x, double y, float yaw) {
  demo::Agent agent{.centroid = {x, y}, .extent = {4, 2, 1.5}, .yaw = yaw, .track_id = track};
  agent.label_probabilities[demo::label::car] = 1;
  return agent;
}

demo::Scene empty_scene(int frames) {
  demo::Scene scene{"host-a", std::vector<demo::Frame>(frames)};
  for (int i = 0; i < frames; ++i) scene.frames[i].timestamp = 1000 + i * 100'000'000LL;
  return scene;
}

Config box_config() {
  return {.history_num_frames = 2, .future_num_frames = 3, .raster_size = {96, 64}, .map_type = MapType::box_debug};
}

Source write_scenes(const fs::path& data, const std::vector<demo::Scene>& scenes) {
  demo::write_zarr(data / "a.zarr", scenes, {.chunk_rows = 50});
  return {box_config(), data, "a.zarr"};
}

}  // namespace rasterfeed::test
