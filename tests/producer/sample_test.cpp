// A sample's geometry, from a World in memory.
#include "formats/core/formats.h"
#include "tests/support/memory_world.h"
#include "tests/support/sandbox.h"
#include "tests/support/street.h"

namespace rasterfeed::test {
namespace {

class Samples : public ::testing::Test {
 protected:
  Batch sample_of(std::int64_t track, std::int64_t frame) const { return world.sample(config, track, frame); }

  MemoryWorld world{street()};
  Config config = box_config();
};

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
  expect_near(batch, "agent_class", {3});
  expect_near(batch, "timestamp", {300'001'000});
  expect_near(batch, "track_id", {7});
  EXPECT_STREQ(static_cast<const char*>(batch["host_id"].data), "host-a");
  EXPECT_EQ(batch["target_yaws"].shape, (std::vector<std::int64_t>{1, 3, 1}));
  expect_near(sample_of(9, 3), "agent_class", {14});
}

TEST_F(Samples, OfTheVehicleStayWithinTheirScene) {
  const Batch batch = sample_of(-1, 1);
  expect_near(batch, "history_positions", {0, 0, -1, 0, 0, 0});
  expect_near(batch, "history_availabilities", {1, 1, 0});
  expect_near(batch, "extent", {4.87, 1.85, 1.8});
  expect_near(batch, "track_id", {-1});
  EXPECT_EQ(batch["extent"].dtype, DType::float64);
  EXPECT_EQ(boxes_at(batch, 24, 32), "000110");
  expect_near(sample_of(-1, 6), "target_availabilities", {1, 0, 0});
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
  config.set_origin_to_bottom = false;
  config.render_ego_history = false;
  const Batch batch = sample_of(7, 3);
  EXPECT_EQ(boxes_at(batch, 52, 42), "111000");
  EXPECT_EQ(boxes_at(batch, 52, 22), "000000");
  EXPECT_EQ(boxes_at(batch, 22, 32), "000100");
}

TEST_F(Samples, DrawOnlyTheChosenFramesAndGroupsOfClasses) {
  config.history_box_frames = {2, 0};
  config.box_classes = {{AgentClass::pedestrian}, {AgentClass::bus, AgentClass::car}};
  const Batch batch = sample_of(7, 3);
  EXPECT_EQ(boxes_at(batch, 44, 44), "110000");
  EXPECT_EQ(boxes_at(batch, 52, 22), "001100");
  EXPECT_EQ(boxes_at(batch, 22, 11), "001000");
  EXPECT_EQ(boxes_at(batch, 13, 32), "000010");
  expect_near(batch, "history_availabilities", {1, 1, 1});
}

TEST_F(Samples, SkipFramesByTheStepSizes) {
  config.history_step_size = 2;
  config.future_step_size = 2;
  const Batch batch = sample_of(7, 3);
  expect_near(batch, "target_positions", {4, 0, 8, 0, 0, 0});
  expect_near(batch, "history_positions", {0, 0, -4, 0, 0, 0});
  expect_near(batch, "curr_speed", {20});
  EXPECT_EQ(boxes_at(batch, 13, 32), "000010");
}

TEST_F(Samples, WithoutHistoryOrFutureHaveEmptyArraysAndNoSpeed) {
  config.history_num_frames = config.future_num_frames = 0;
  const Batch batch = sample_of(7, 3);
  EXPECT_EQ(batch["target_positions"].shape, (std::vector<std::int64_t>{1, 0, 2}));
  EXPECT_EQ(boxes_at(batch, 24, 32), "01");
  EXPECT_TRUE(refuses([&] { batch["curr_speed"]; }, "no key 'curr_speed'"));
}

TEST_F(Samples, UnderTheThresholdAreRefused) {
  EXPECT_TRUE(refuses([this] { sample_of(10, 3); }, "filter_agents_threshold"));
}

TEST_F(Samples, OfTheStubAreBlackAndTakeTheSizeAsHeightFirst) {
  config.map_type = MapType::stub_debug;
  const Batch batch = sample_of(7, 3);
  EXPECT_EQ(batch["image"].shape, (std::vector<std::int64_t>{1, 3, 96, 64}));
  EXPECT_EQ(values_of<std::uint8_t>(batch["image"]), std::vector<std::uint8_t>(3 * 96 * 64));
}

TEST_F(Samples, OfScenariosHaveNoVelocityAtGapsAndTheVehicleAsATrack) {
  world.conventions = scenario_conventions;
  world.ego_track_id = 8;
  const Batch batch = sample_of(7, 3);
  expect_near(batch, "target_velocities", {20, 0, 20, 0, 0, 0});
  EXPECT_EQ(boxes_at(batch, 52, 22), "111000");
  EXPECT_EQ(boxes_at(batch, 22, 18), "000000");
  expect_near(sample_of(-1, 3), "extent", {4, 2, 1.5});
}

TEST_F(Samples, KeepTargetsOnThePictureWhenTheyAreAugmented) {
  for (std::uint64_t key = 1; key <= 20; ++key) {
    const Batch batch = world.sample(config, 7, 3, {.mirror = 0.5, .rotate = 180, .shift = 2, .scale = 0.2}, key);
    const auto m = values_of<double>(batch["raster_from_agent"]);
    const auto past = values_of<float>(batch["history_positions"]);
    const auto x = static_cast<int>(std::lround(m[0] * past[4] + m[1] * past[5] + m[2]));
    const auto y = static_cast<int>(std::lround(m[3] * past[4] + m[4] * past[5] + m[5]));
    EXPECT_EQ(boxes_at(batch, x, y).back(), '1') << "key " << key;
  }
}

/// The vehicle stands in a lane whose left boundary is pixel row 24. Each frame has other active faces.
class MapLayer : public ::testing::Test {
 protected:
  MapLayer() {
    using enum FaceColour;
    config.map_type = MapType::semantic_debug;
    world.add_shape(ShapeKind::lane, {{-10, 4}, {30, 4}, {30, -4}, {-10, -4}},
                    {{"g", green}, {"r", red}, {"y", yellow}, {"odd", none}});
    world.add_shape(ShapeKind::crosswalk, {{10, 8}, {20, 8}, {20, 12}, {10, 12}});
  }

  static demo::Scene with_lights() {
    const std::vector<std::vector<std::string>> active = {{},     {"r"}, {"y"}, {"g"}, {"g", "r", "y"}, {"elsewhere"},
                                                          {"odd"}};
    demo::Scene scene = empty_scene(7);
    for (std::size_t f = 0; f < active.size(); ++f) {
      for (const std::string& id : active[f]) scene.frames[f].faces.push_back({id, "light", {1, 0, 0}});
    }
    return scene;
  }
  Batch frame(std::uint64_t number) const { return world.sample(config, -1, number); }

  MemoryWorld world{with_lights()};
  Config config = box_config();
};

TEST_F(MapLayer, FillsLanesAndOutlinesCrosswalksAfterTheBoxChannels) {
  const Batch map = frame(0);
  EXPECT_EQ(pixel(map, 50, 32), (std::vector{17, 17, 31}));
  EXPECT_EQ(pixel(map, 50, 50), (std::vector{255, 255, 255}));
  EXPECT_EQ(pixel(map, 54, 12), (std::vector{255, 255, 255}));
  expect_line(pixel(map, 54, 8), {255, 117, 69});
  expect_line(pixel(map, 48, 40), {255, 217, 82});
  config.map_type = MapType::py_semantic;
  EXPECT_EQ(pixel(frame(0), 24, 32), (std::vector{0, 0, 0, 255, 0, 0, 17, 17, 31}));
}

TEST_F(MapLayer, ColoursBoundariesByTheirActiveFaces) {
  const std::array<int, 3> wanted[] = {{255, 217, 82}, {255, 0, 0}, {255, 255, 0},
                                       {0, 255, 0},    {255, 0, 0}, {255, 217, 82}};
  for (int number = 0; number < 6; ++number) expect_line(pixel(frame(number), 48, 24), wanted[number]);
  EXPECT_TRUE(refuses([this] { frame(6); }, "not red, yellow or green"));
  config.disable_traffic_light_faces = true;
  expect_line(pixel(frame(6), 48, 24), {255, 217, 82});
}

TEST_F(MapLayer, OrdersLightsAsTheyOccurForLyftAndByPriorityForScenarios) {
  world.add_shape(ShapeKind::lane, {{-10, 4}, {30, 4}, {30, 6}, {-10, 6}});  // It shares the lit lane's left boundary.
  expect_line(pixel(frame(1), 48, 24), {255, 217, 82});
  world.conventions.lights_by_priority = true;
  expect_line(pixel(frame(1), 48, 24), {255, 0, 0});
}

TEST(Record, RefusesWritesThatWouldLandOnOtherKeys) {
  Fields fields;
  Fields::Group wanted = fields.add_group();
  const RaggedAxis axis = wanted.add_axis("point", 4);
  const auto links = wanted.add_ragged<std::int64_t>("links", Role::input, axis, {2}, {.indexes = axis});
  const auto unwanted = fields.add_group().add<float>("unwanted", Role::input);
  const RecordLayout layout(fields, 1);
  std::vector<std::int64_t> words((layout.record_bytes + layout.most_ragged_bytes) / 8);
  auto* const bytes = reinterpret_cast<std::byte*>(words.data());
  EXPECT_THROW(Record(layout, bytes, {bytes + layout.record_bytes, 40}).resize(axis, 3), OutOfRoom);
  Record record(layout, bytes, {bytes + layout.record_bytes, layout.most_ragged_bytes});
  EXPECT_TRUE(refuses([&] { record.values(unwanted); }, "record.has()", ErrorKind::internal));
  EXPECT_TRUE(refuses([&] { record.values(links); }, "record.resize()", ErrorKind::internal));
  EXPECT_TRUE(refuses([&] { record.resize(axis, 5); }, "the limit is 4"));
  record.resize(axis, 3);
  record.values(links)[5] = 2;
  record.check_indices();
  record.values(links)[5] = 3;
  EXPECT_TRUE(refuses([&] { record.check_indices(); }, "links", ErrorKind::internal));

  const RaggedAxis endless = wanted.add_axis("endless", SIZE_MAX);
  wanted.add_ragged<float>("values", Role::input, endless);
  const RecordLayout large(fields, 1);
  EXPECT_TRUE(refuses([&] { Record(large, bytes).resize(endless, 1 << 28); }, "1024 MiB, and the limit is 512"));
}

TEST(RecordLayout, GivesEachChannelOneLayerAndEachKeyItsOwnBytes) {
  Config config = box_config();
  config.map_type = MapType::py_sem_sat;
  config.box_classes = {{AgentClass::car}, {AgentClass::bus}};
  const Formats formats(config);
  const Fields& fields = formats.fields();
  const RecordLayout layout(fields, fields.groups_of(fields.offered(false)));
  int channel = 0;
  for (const ImageLayer& layer : image_layers(config))
    EXPECT_EQ(layer.first_channel, std::exchange(channel, channel + layer.channels));
  EXPECT_EQ(channel, 3 * 3 + 3 + 3);
  EXPECT_EQ(layout.picture.channels, channel);
  std::vector<bool> is_taken(layout.record_bytes);
  for (const std::size_t place : fields.offered(false)) {
    const Field& field = fields.all()[place];
    const auto [offset, bytes] = layout.places[place];
    if (field.origin != Origin::record) continue;
    EXPECT_EQ(offset % size_of(field.dtype), 0U) << field.key;
    for (std::size_t at = offset; at < offset + bytes; ++at) {
      ASSERT_FALSE(is_taken.at(at)) << field.key;
      is_taken[at] = true;
    }
  }

  config.pixel_size = 0.3;
  EXPECT_EQ(Formats(config).fields(), fields);
  config.future_num_frames += 1;
  EXPECT_NE(Formats(config).fields(), fields);
}

}  // namespace
}  // namespace rasterfeed::test
