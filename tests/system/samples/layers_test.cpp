#include "demo/map_writer.h"
#include "tests/support/samples.h"

namespace rasterfeed::test {
namespace {

class Layers : public Sandbox {
 protected:
  /// A green lane along y = 0 and a red one along y = 10, a crosswalk, two cars that overlap, and a pedestrian.
  Batch draw(const std::vector<RasterLayer>& layers) {
    const auto lane = [](const char* id, double y, const char* face) {
      return demo::Lane{id, {{-20, y + 2, 0}, {20, y + 2, 0}}, {{-20, y - 2, 0}, {20, y - 2, 0}}, {face}};
    };
    demo::write_map(data, {{lane("a", 0, "go"), lane("b", 10, "stop")},
                           {{"w", {{5, -12, 0}, {11, -12, 0}, {11, -6, 0}, {5, -6, 0}}}},
                           {{"go", demo::Colour::green}, {"stop", demo::Colour::red}}});
    demo::Scene scene = empty_scene(1);
    scene.frames[0].faces = {{"go", "l", {1, 0, 0}}, {"stop", "l", {1, 0, 0}}};
    scene.frames[0].agents = {car(1, 10, 0), car(2, 12, 0), car(3, -10, -8)};
    auto& labels = scene.frames[0].agents[2].label_probabilities;
    std::swap(labels[demo::label::car], labels[demo::label::pedestrian]);
    Source source = write_scenes(data, {scene});
    source.config = {.raster_size = {192, 128},
                     .pixel_size = 0.25,
                     .ego_center = {0.5, 0.5},
                     .map_type = MapType::semantic_debug,
                     .layers = layers};
    return whole_batch(Dataset::ego(source));
  }
};

TEST_F(Layers, GiveEachElementAChannelOfItsOwn) {
  const std::vector<Spot> spots = {{-5, 0}, {-5, 1},    {-5, 2},   {-5, 12}, {8, -6},
                                   {8, -9}, {11, 0.25}, {-10, -8}, {0, 0.25}};
  const std::vector<std::pair<std::string, std::string>> wanted = {
      {"lane_area", "####..#.#"},   {"lane_boundary", "..##....."},  {"lane_centre", "#........"},
      {"green_light", "..#......"}, {"red_light", "...#....."},      {"yellow_light", "........."},
      {"crosswalk", "....#...."},   {"crosswalk_area", "....##..."}, {"car", "......#.."},
      {"pedestrian", ".......#."},  {"agents", "......##."},         {"subject", "........#"},
      {"road_edge", "........."}};
  std::vector<RasterLayer> layers;
  layers.reserve(wanted.size());
  for (const auto& [element, marks] : wanted) layers.push_back({{{element}}});
  const Batch batch = draw(layers);
  ASSERT_EQ(batch["image"].shape[1], std::ssize(wanted));
  for (std::size_t channel = 0; channel < wanted.size(); ++channel) {
    std::string marks;
    for (const Spot spot : spots)
      marks += Sample{batch, 0}.pixel_in_world(static_cast<int>(channel), spot) > 150 ? '#' : '.';
    EXPECT_EQ(marks, wanted[channel].second) << wanted[channel].first;
  }
}

TEST_F(Layers, CanSpellOutL5kitsPicture) {
  const RasterLayer spelt{{{"lane_area", {17, 17, 31}},
                           {"green_light", {0, 255, 0}},
                           {"red_light", {255, 0, 0}},
                           {"crosswalk", {255, 117, 69}}},
                          3,
                          {255, 255, 255}};
  EXPECT_TRUE((Sample{draw({{{{"car"}}}, spelt}), 0}.channels(1, 3) == Sample{draw({}), 0}.channels(0, 3)));
}

TEST_F(Layers, PaintInOrderOnTheirBackground) {
  const Batch batch =
      draw({{{{"lane_area", {100}}, {"car", {200}}}, 1, {7}}, {{{"car", {200}}, {"lane_area", {100}}}}});
  const Sample sample{batch, 0};
  EXPECT_EQ(sample.pixel_in_world(0, {11, 0}), 200);
  EXPECT_EQ(sample.pixel_in_world(1, {11, 0}), 100);
  EXPECT_EQ(sample.pixel_in_world(0, {0, 5}), 7);
}

std::vector<RasterLayer> read_layers(const std::string& layers, const std::string& map_type = "py_semantic") {
  return parse_config(R"(
model_params: {history_num_frames: 1, future_num_frames: 1, step_time: 0.1, render_ego_history: true}
raster_params: {raster_size: [8, 8], pixel_size: [1, 1], ego_center: [0, 0], filter_agents_threshold: 0.5,
                set_origin_to_bottom: true, map_type: )" +
                      map_type + ", layers: " + layers + "}")
      .layers;
}

TEST(LayersConfig, TakesNamesListsAndColours) {
  const std::vector<RasterLayer> wanted = {{{{"crosswalk"}}},
                                           {{{"car"}, {"bus"}}},
                                           {{{"red_light", {9, 9, 9}}, {"agents", {7, 7, 7}}}},
                                           {{{"subject", {4, 5, 6}}}, 3, {1, 2, 3}}};
  EXPECT_EQ(
      read_layers("[crosswalk, [car, bus], {red_light: 9, agents: 7}, {background: [1, 2, 3], subject: [4, 5, 6]}]"),
      wanted);
}

TEST(LayersConfig, TakesOptionsAndMergesThemAsPythonDoes) {
  const Paint fast{"car", {7, 7, 7}, "speed", {1, 9}, {{7, 7, 7}, {8, 8, 8}}};
  const Paint later{"bus.past", {7, 7, 7}, "age", {1, 9}, fast.colours, {1}};
  const std::vector<RasterLayer> wanted = {{{later, fast}}, {{{"lane", {3, 3, 3}}, {"car", {2, 2, 2}}}}};
  EXPECT_EQ(read_layers("[{car: &a {by: speed, range: [1, 9], colours: [7, 8]}, bus.past: {by: age, <<: *a, steps: 1}},"
                        " {car: 2, lane: 3}]"),
            wanted);
}

TEST(LayersConfig, RefusesWhatCannotBeDrawn) {
  EXPECT_TRUE(refuses([] { read_layers("[crosswlak]"); }, "did you mean crosswalk?"));
  EXPECT_TRUE(refuses([] { read_layers("[car]", "box_debug"); }, "write py_semantic"));
  EXPECT_TRUE(refuses([] { read_layers("[car, {bus: 256}]"); }, "layers[1] has a colour out of range"));
  EXPECT_TRUE(refuses([] { read_layers("[{car: [1, 2, 3], bus: 4}]"); }, "layers[0].bus is '4'; write every colour"));
  EXPECT_TRUE(refuses([] { read_layers("[{car: [1, 2]}]"); }, "layers[0].car is a list of 2"));
  EXPECT_TRUE(refuses([] { read_layers("[{car: red}]"); }, "layers[0].car is 'red'"));
  EXPECT_TRUE(refuses([] { read_layers("[{background: 4}]"); }, "layers[0] shows nothing"));
  EXPECT_TRUE(refuses([] { read_layers("[{}]"); }, "layers[0] is a mapping; write a mapping of 1 to"));
}

}  // namespace
}  // namespace rasterfeed::test
