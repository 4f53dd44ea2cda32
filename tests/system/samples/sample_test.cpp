#include <cstring>

#include "demo/map_writer.h"
#include "demo/zarr_writer.h"
#include "tests/support/memory_world.h"
#include "tests/support/street.h"

namespace rasterfeed::test {
namespace {

using Frames = std::map<std::int64_t, std::vector<std::int64_t>>;

Frames frames_by_track(const Dataset& dataset) {
  Frames frames;
  for (std::int64_t i = 0; i < dataset.size(); ++i)
    frames[dataset.info(i).track_id].push_back(dataset.info(i).frame_index);
  return frames;
}

using Masks = Sandbox;

TEST_F(Masks, AreComputedByL5kitsRules) {
  demo::Scene scene = empty_scene(6);
  for (int f = 0; f < 6; ++f) {
    auto& agents = scene.frames[f].agents;
    agents = {car(1, 0, 0), car(3, f == 3 ? 50 : 49.9, 0),    car(4, 0, 0, f < 3 ? 0 : 0.53F), car(5, 0, 0),
              car(6, 0, 0), car(7, 0, 0, f % 2 == 0 ? 3 : -3)};
    if (f >= 2) agents[3].extent[0] = 4.5;
    if (f == 4) agents[4].label_probabilities[demo::label::car] = 0.5;
    if (f != 2) agents.push_back(car(2, 0, 0));
  }
  Source source = write_scenes(data, {scene});
  const Frames wanted = {{1, {1, 2, 3, 4}},   // Sound throughout.
                         {2, {4}},            // Absent from frame 2.
                         {3, {1}},            // 50 m away in frame 3.
                         {4, {1, 4}},         // Turns by over 30 degrees into frame 3.
                         {5, {3, 4}},         // Grows by an eighth into frame 2.
                         {6, {1, 2}},         // Only at the threshold in frame 4.
                         {7, {1, 2, 3, 4}}};  // Turns by 16 degrees, across the wrap.
  EXPECT_EQ(frames_by_track(Dataset::agents(source, {1, 1})), wanted);
  EXPECT_EQ(frames_by_track(Dataset::agents(source, {3, 2})), (Frames{{1, {3}}, {7, {3}}}));
  source.config.filter_agents_threshold = 0.4;
  EXPECT_EQ(frames_by_track(Dataset::agents(source, {3, 2})), (Frames{{1, {3}}, {6, {3}}, {7, {3}}}));
}

TEST_F(Masks, AreTakenFromTheZarrWhenOneHasTheThreshold) {
  demo::Scene scene = empty_scene(4);
  for (demo::Frame& frame : scene.frames) frame.agents = {car(1, 0, 0)};
  Source source = write_scenes(data, {scene});
  EXPECT_EQ(frames_by_track(Dataset::agents(source, {1, 1})), (Frames{{1, {1, 2}}}));
  const std::vector<std::array<std::uint32_t, 2>> mask = {{1, 1}, {9, 0}, {0, 9}, {2, 2}};
  demo::write_agents_mask(data / source.path, "0.5", mask);
  EXPECT_EQ(frames_by_track(Dataset::agents(source, {1, 1})), (Frames{{1, {0, 3}}}));
  source.config.filter_agents_threshold = 0.6;
  EXPECT_EQ(frames_by_track(Dataset::agents(source, {1, 1})), (Frames{{1, {1, 2}}}));
  demo::write_agents_mask(data / source.path, "0.6", std::span(mask).first(3));
  EXPECT_TRUE(refuses([&] { Dataset::agents(source); }, "3 rows do not match"));
  EXPECT_EQ(frames_by_track(Dataset::masked_agents(source, std::array<std::uint8_t, 4>{0, 0, 7, 0})),
            (Frames{{1, {2}}}));
}

class StoredSamples : public Sandbox {
 protected:
  Source source = write_scenes(data, {street(), street()});
};

// tests/producer/sample_test.cpp tests the geometry, from memory. This shows that a store gives the same World.
TEST_F(StoredSamples, EqualThoseOfAWorldInMemory) {
  const MemoryWorld memory(street());
  for (const Dataset& dataset : {Dataset::ego(source), Dataset::agents(source, {1, 0})}) {
    const Batch stored = whole_batch(dataset);
    ASSERT_EQ(stored.arrays.size(), 25U);
    for (std::int64_t i = 0; i < dataset.size(); ++i) {
      const SampleInfo info = dataset.info(i);
      const Batch wanted = memory.sample(source.config, info.track_id, info.frame_index);
      EXPECT_EQ(values_of<std::int64_t>(stored["scene_index"])[i], 2 * i / dataset.size());
      for (const Array& array : stored.arrays) {
        const std::size_t bytes = wanted[array.key].bytes();
        const bool same =
            std::memcmp(static_cast<const char*>(array.data) + i * bytes, wanted[array.key].data, bytes) == 0;
        EXPECT_TRUE(same || array.key == "scene_index") << array.key << " of sample " << i;
      }
    }
  }
}

TEST_F(StoredSamples, OfAChoppedSceneAreItsLastFramesAgentsWithTheirFuture) {
  const Dataset chopped = Dataset::chopped_agents(source, {.frames = 4, .min_frame_future = 3});
  EXPECT_EQ(frames_by_track(chopped), (Frames{{8, {3, 3}}, {9, {3, 3}}}));
  expect_near(whole_batch(chopped), "target_availabilities", Numbers(12, 1));
  expect_near(whole_batch(Dataset::chopped_agents(source, {4, 3, false})), "target_availabilities", Numbers(12, 0));
  EXPECT_TRUE(refuses([this] { Dataset::chopped_agents(source, {.frames = 9}); }, "has 8 frames"));
}

TEST_F(StoredSamples, ShowLyftsMapAndItsLightsAndFollowAChangedMap) {
  demo::Scene scene = empty_scene(2);
  scene.frames[0].faces = {{"r", "light", {0, 1, 0}}};
  scene.frames[1].faces = {{"r", "light", {1, 0, 0}}};
  source = write_scenes(data, {scene});
  source.config.map_type = MapType::semantic_debug;
  demo::write_map(data, {{{"lane", {{-10, 4, 0}, {30, 4, 0}}, {{-10, -4, 0}, {30, -4, 0}}, {"r"}}},
                         {{"walk", {{10, 8, 0}, {20, 8, 0}, {20, 12, 0}, {10, 12, 0}}}},
                         {{"r", demo::Colour::red}}});
  const Batch batch = whole_batch(Dataset::ego(source));
  EXPECT_EQ(pixel(batch, 50, 32), (std::vector{17, 17, 31}));
  expect_line(pixel(batch, 54, 8), {255, 117, 69});
  expect_line(pixel(batch, 48, 24, 0), {255, 217, 82});
  expect_line(pixel(batch, 48, 24, 1), {255, 0, 0});
  demo::write_map(data, {});
  EXPECT_EQ(pixel(whole_batch(Dataset::ego(source)), 50, 32), (std::vector{255, 255, 255}));
}

}  // namespace
}  // namespace rasterfeed::test
