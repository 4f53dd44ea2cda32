#include <numbers>

#include "demo/map_writer.h"
#include "demo/zarr_writer.h"
#include "tests/support/streams.h"

namespace rasterfeed::test {
namespace {

using Numbers = std::vector<double>;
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
  demo::write_agents_mask(data / source.zarr, "0.5", mask);
  EXPECT_EQ(frames_by_track(Dataset::agents(source, {1, 1})), (Frames{{1, {0, 3}}}));
  source.config.filter_agents_threshold = 0.6;
  EXPECT_EQ(frames_by_track(Dataset::agents(source, {1, 1})), (Frames{{1, {1, 2}}}));
  demo::write_agents_mask(data / source.zarr, "0.6", std::span(mask).first(3));
  EXPECT_TRUE(refuses([&] { Dataset::agents(source); }, "3 rows do not match"));
  EXPECT_EQ(frames_by_track(Dataset::masked_agents(source, std::array<std::uint8_t, 4>{0, 0, 7, 0})),
            (Frames{{1, {2}}}));
}

constexpr float north = std::numbers::pi_v<float> / 2;

/// Track 7 drives north at 2 m a frame, and is unseen in frame 6. The comments give pixels as it sees frame 3.
demo::Scene street() {
  demo::Scene scene = empty_scene(8);
  for (int f = 0; f < 8; ++f) {
    demo::Frame& frame = scene.frames[f];
    frame.ego_translation = {100.0 + f, 200, 5};                                    // (22, 18)
    frame.agents = {car(8, 105, 215, north), car(9, 116, 211), car(10, 110, 221)};  // (52, 22), (44, 44), (64, 32)
    std::swap(frame.agents[1].label_probabilities[demo::label::car],
              frame.agents[1].label_probabilities[demo::label::pedestrian]);
    std::swap(frame.agents[2].label_probabilities[demo::label::car],
              frame.agents[2].label_probabilities[demo::label::unknown]);
    if (f != 6) frame.agents.push_back(car(7, 110, 195 + 2 * f, north));  // (24, 32)
  }
  return scene;
}

class Samples : public Sandbox {
 protected:
  Batch sample_of(std::int64_t track, std::int64_t frame) const {
    const Dataset dataset = track < 0 ? Dataset::ego(source) : Dataset::all_agents(source);
    return whole_batch(dataset.subset({dataset.find(1, frame, track)}));
  }

  Source source = write_scenes(data, {street(), street()});
};

void expect_near(const Batch& batch, std::string_view key, const Numbers& wanted) {
  const Array& array = batch[key];
  const auto widened = [](const auto& values) { return Numbers(values.begin(), values.end()); };
  const Numbers got = array.dtype == DType::float32 ? widened(values_of<float>(array))
                      : array.dtype == DType::int64 ? widened(values_of<std::int64_t>(array))
                                                    : values_of<double>(array);
  ASSERT_EQ(got.size(), wanted.size()) << key;
  for (std::size_t i = 0; i < got.size(); ++i) EXPECT_NEAR(got[i], wanted[i], 1e-4) << key << " at " << i;
}

/// Every channel of one pixel of one sample.
std::vector<int> pixel(const Batch& batch, int x, int y, int row = 0) {
  const Array& image = batch["image"];
  const auto* first = static_cast<const std::uint8_t*>(image.data) + row * image.strides[0] + y * image.strides[2] + x;
  std::vector<int> values(image.shape[1]);
  for (std::size_t channel = 0; channel < values.size(); ++channel) values[channel] = first[channel * image.strides[1]];
  return values;
}

/// A digit for each channel: 1 for 255, 0 for 0.
std::string boxes_at(const Batch& batch, int x, int y) {
  std::string digits;
  for (const int value : pixel(batch, x, y)) digits += value == 255 ? '1' : value == 0 ? '0' : '?';
  return digits;
}

TEST_F(Samples, OfAnAgentHaveItsPathInItsOwnFrame) {
  const Batch batch = sample_of(7, 3);
  expect_near(batch, "target_positions", {2, 0, 4, 0, 0, 0});
  expect_near(batch, "target_availabilities", {1, 1, 0});
  expect_near(batch, "target_velocities", {20, 0, 20, 0, -40, 0});
  expect_near(batch, "target_yaws", {0, 0, 0});
  expect_near(batch, "future_extents", {4, 2, 4, 2, 0, 0});
  expect_near(batch, "history_positions", {0, 0, -2, 0, -4, 0});
  expect_near(batch, "history_availabilities", {1, 1, 1});
  expect_near(batch, "history_velocities", {20, 0, 20, 0});
  expect_near(batch, "history_yaws", {0, 0, 0});
  expect_near(batch, "history_extents", {4, 2, 4, 2, 4, 2});
  expect_near(batch, "curr_speed", {20});
  expect_near(batch, "world_from_agent", {0, -1, 110, 1, 0, 201, 0, 0, 1});
  expect_near(batch, "agent_from_world", {0, 1, -201, -1, 0, 110, 0, 0, 1});
  expect_near(batch, "raster_from_agent", {2, 0, 24, 0, -2, 32, 0, 0, 1});
  expect_near(batch, "raster_from_world", {0, 2, -378, 2, 0, -188, 0, 0, 1});
  expect_near(batch, "world_to_image", {0, 2, -378, 2, 0, -188, 0, 0, 1});
  expect_near(batch, "centroid", {110, 201});
  expect_near(batch, "yaw", {north});
  expect_near(batch, "extent", {4, 2, 1.5});
  expect_near(batch, "frame_index", {3});
  expect_near(batch, "scene_index", {1});
  expect_near(batch, "timestamp", {300'001'000});
  expect_near(batch, "track_id", {7});
  EXPECT_STREQ(static_cast<const char*>(batch["host_id"].data), "host-a");
  EXPECT_EQ(batch["target_yaws"].shape, (std::vector<std::int64_t>{1, 3, 1}));
  EXPECT_EQ(batch.arrays.size(), 25U);
}

TEST_F(Samples, OfTheVehicleStayWithinTheirScene) {
  const Batch batch = sample_of(-1, 1);
  expect_near(batch, "history_positions", {0, 0, -1, 0, 0, 0});
  expect_near(batch, "history_availabilities", {1, 1, 0});
  expect_near(batch, "extent", {4.87, 1.85, 1.8});
  expect_near(batch, "track_id", {-1});
  EXPECT_EQ(batch["extent"].dtype, DType::float64);
  EXPECT_EQ(boxes_at(batch, 24, 32), "000110");
  expect_near(whole_batch(Dataset::ego(source).subset({6})), "target_availabilities", {1, 0, 0});
}

TEST_F(Samples, DrawOthersThenTheSubjectForEachPastFrame) {
  const Batch batch = sample_of(7, 3);
  EXPECT_EQ(batch["image"].shape, (std::vector<std::int64_t>{1, 6, 64, 96}));
  EXPECT_EQ(boxes_at(batch, 27, 32), "000100");
  EXPECT_EQ(boxes_at(batch, 13, 32), "000001");
  EXPECT_EQ(boxes_at(batch, 52, 22), "111000");
  EXPECT_EQ(boxes_at(batch, 44, 44), "111000");
  EXPECT_EQ(boxes_at(batch, 22, 18), "111000");
  EXPECT_EQ(boxes_at(batch, 22, 11), "011000");
  EXPECT_EQ(boxes_at(batch, 64, 32), "000000");
  EXPECT_EQ(boxes_at(sample_of(7, 7), 20, 32), "000101");
}

TEST_F(Samples, FollowTheFlipAndCanHideTheSubjectsPast) {
  source.config.set_origin_to_bottom = false;
  source.config.render_ego_history = false;
  const Batch batch = sample_of(7, 3);
  EXPECT_EQ(boxes_at(batch, 52, 42), "111000");
  EXPECT_EQ(boxes_at(batch, 52, 22), "000000");
  EXPECT_EQ(boxes_at(batch, 22, 32), "000100");
}

TEST_F(Samples, DrawOnlyTheChosenFramesAndGroupsOfClasses) {
  source.config.history_box_frames = {2, 0};
  source.config.box_classes = {{AgentClass::pedestrian}, {AgentClass::bus, AgentClass::car}};
  const Batch batch = sample_of(7, 3);
  EXPECT_EQ(boxes_at(batch, 44, 44), "110000");
  EXPECT_EQ(boxes_at(batch, 52, 22), "001100");
  EXPECT_EQ(boxes_at(batch, 22, 11), "001000");
  EXPECT_EQ(boxes_at(batch, 13, 32), "000010");
  expect_near(batch, "history_availabilities", {1, 1, 1});
}

TEST_F(Samples, SkipFramesByTheStepSizes) {
  source.config.history_step_size = 2;
  source.config.future_step_size = 2;
  const Batch batch = sample_of(7, 3);
  expect_near(batch, "target_positions", {4, 0, 8, 0, 0, 0});
  expect_near(batch, "history_positions", {0, 0, -4, 0, 0, 0});
  expect_near(batch, "curr_speed", {20});
  EXPECT_EQ(boxes_at(batch, 13, 32), "000010");
}

TEST_F(Samples, WithoutHistoryOrFutureHaveEmptyArraysAndNoSpeed) {
  source.config.history_num_frames = source.config.future_num_frames = 0;
  const Batch batch = sample_of(7, 3);
  EXPECT_EQ(batch["target_positions"].shape, (std::vector<std::int64_t>{1, 0, 2}));
  EXPECT_EQ(boxes_at(batch, 24, 32), "01");
  EXPECT_TRUE(refuses([&] { batch["curr_speed"]; }, "no key 'curr_speed'"));
}

TEST_F(Samples, OfAChoppedSceneAreItsLastFramesAgentsWithoutTheirFuture) {
  const Dataset chopped = Dataset::chopped_agents(source, {.frames = 4, .min_frame_future = 3});
  EXPECT_EQ(frames_by_track(chopped), (Frames{{8, {3, 3}}, {9, {3, 3}}}));
  expect_near(whole_batch(chopped), "target_availabilities", Numbers(12, 0));
  expect_near(whole_batch(Dataset::chopped_agents(source, {4, 3, true})), "target_availabilities", Numbers(12, 1));
  EXPECT_TRUE(refuses([this] { Dataset::chopped_agents(source, {.frames = 9}); }, "has 8 frames"));
}

TEST_F(Samples, UnderTheThresholdAreRefused) {
  EXPECT_TRUE(refuses([this] { sample_of(10, 3); }, "filter_agents_threshold"));
}

TEST_F(Samples, OfTheStubAreBlackAndTakeTheSizeAsHeightFirst) {
  source.config.map_type = MapType::stub_debug;
  const Batch batch = sample_of(7, 3);
  EXPECT_EQ(batch["image"].shape, (std::vector<std::int64_t>{1, 3, 96, 64}));
  EXPECT_EQ(values_of<std::uint8_t>(batch["image"]), std::vector<std::uint8_t>(3 * 96 * 64));
}

/// The vehicle stands in a lane whose left boundary is pixel row 24. Each frame has other active faces.
class MapLayer : public Sandbox {
 protected:
  MapLayer() {
    const std::vector<std::vector<std::string>> active = {{},     {"r"}, {"y"}, {"g"}, {"g", "r", "y"}, {"elsewhere"},
                                                          {"odd"}};
    demo::Scene scene = empty_scene(7);
    for (std::size_t f = 0; f < active.size(); ++f) {
      scene.frames[f].faces = {{"r", "light", {0, 1, 0}}};
      for (const std::string& id : active[f]) scene.frames[f].faces.push_back({id, "light", {1, 0, 0}});
    }
    source = write_scenes(data, {scene});
    source.config.map_type = MapType::semantic_debug;
    using enum demo::Colour;
    demo::write_map(data, {{{"lane", {{-10, 4, 0}, {30, 4, 0}}, {{-10, -4, 0}, {30, -4, 0}}, {"g", "r", "y", "odd"}}},
                           {{"walk", {{10, 8, 0}, {20, 8, 0}, {20, 12, 0}, {10, 12, 0}}}},
                           {{"r", red}, {"y", yellow}, {"g", green}, {"elsewhere", red}, {"odd", none}}});
  }

  Batch frames(std::vector<std::int64_t> indices) const {
    return whole_batch(Dataset::ego(source).subset(std::move(indices)));
  }

  /// A line covers about nine tenths of the pixel under it, away from the joints of its strokes.
  static void expect_line(const std::vector<int>& got, const std::array<int, 3>& colour) {
    for (int i = 0; i < 3; ++i) EXPECT_NEAR(got.at(i), colour[i], 30) << "channel " << i;
  }

  Source source;
};

TEST_F(MapLayer, FillsLanesAndOutlinesCrosswalksAfterTheBoxChannels) {
  const Batch map = frames({0});
  EXPECT_EQ(pixel(map, 50, 32), (std::vector{17, 17, 31}));
  EXPECT_EQ(pixel(map, 50, 50), (std::vector{255, 255, 255}));
  EXPECT_EQ(pixel(map, 54, 12), (std::vector{255, 255, 255}));
  expect_line(pixel(map, 54, 8), {255, 117, 69});
  expect_line(pixel(map, 48, 40), {255, 217, 82});
  source.config.map_type = MapType::py_semantic;
  EXPECT_EQ(pixel(frames({0}), 24, 32), (std::vector{0, 0, 0, 255, 0, 0, 17, 17, 31}));
}

TEST_F(MapLayer, ColoursBoundariesByTheirActiveFaces) {
  const Batch batch = frames({0, 1, 2, 3, 4, 5});
  const std::array<int, 3> wanted[] = {{255, 217, 82}, {255, 0, 0}, {255, 255, 0},
                                       {0, 255, 0},    {255, 0, 0}, {255, 217, 82}};
  for (int row = 0; row < 6; ++row) expect_line(pixel(batch, 48, 24, row), wanted[row]);
  EXPECT_TRUE(refuses([this] { frames({6}); }, "not red, yellow or green"));
  source.config.disable_traffic_light_faces = true;
  expect_line(pixel(frames({6}), 48, 24), {255, 217, 82});
}

TEST_F(MapLayer, FollowsAChangedMap) {
  frames({0});
  demo::write_map(data, {});
  EXPECT_EQ(pixel(frames({0}), 50, 32), (std::vector{255, 255, 255}));
}

}  // namespace
}  // namespace rasterfeed::test
