#include <algorithm>

#include "demo/map_writer.h"
#include "rasterfeed/live.h"
#include "tests/support/samples.h"

namespace rasterfeed::test {
namespace {

class Routes : public Sandbox {
 protected:
  /// Two lanes along y = 0 and y = 4. A car drives in the first, and from frame 20 on it moves over to `last_y`.
  Source drive_to(double last_y, const std::string& name) {
    const auto lane = [](const char* id, double y) {
      return demo::Lane{id, {{-20, y + 2, 0}, {200, y + 2, 0}}, {{-20, y - 2, 0}, {200, y - 2, 0}}, {}};
    };
    demo::Scene scene = empty_scene(70);
    for (int frame = 0; frame < 70; ++frame) {
      scene.frames[frame].agents = {car(1, frame, last_y * std::clamp((frame - 20) / 20.0, 0.0, 1.0))};
    }
    Source source = write_scenes(data / name, {scene});
    demo::write_map(data / name, {{lane("right", 0), lane("left", 4)}, {}, {}});
    source.config = {.raster_size = {96, 32}, .map_type = MapType::semantic_debug, .layers = {{{{"route"}}}}};
    return source;
  }

  static std::vector<std::uint8_t> route_at_chop(const Source& source, bool keep_future) {
    const Chop chop{.frames = 20, .min_frame_future = 0, .keep_future = keep_future};
    return values_of<std::uint8_t>(whole_batch(Dataset::chopped_agents(source, chop))["goal_image"]);
  }
};

TEST_F(Routes, KnowNothingOfWhatAChopCutsOff) {
  const Source staying = drive_to(0, "staying");
  const Source changing = drive_to(4, "changing");
  const std::vector<std::uint8_t> straight_on = route_at_chop(staying, true);
  EXPECT_GT(std::ranges::count(straight_on, 255), 300);
  EXPECT_NE(route_at_chop(changing, true), straight_on);
  EXPECT_EQ(route_at_chop(changing, false), straight_on);
}

TEST_F(Routes, OfLiveFramesAreStatedAndChecked) {
  const Source source = drive_to(0, "staying");
  const LiveSampler sampler(Dataset::ego(source), {.image_dtype = DType::uint8});
  const auto sample = [&](std::vector<LiveRoute> routes) {
    const LiveFrame frame{.agents = {{ego_track_id, {0, 0, 0}}, {1, {19, 0, 0}, {4, 2, 1.5}}},
                          .routes = std::move(routes)};
    return values_of<std::uint8_t>(sampler.sample(std::span(&frame, 1), 1)["goal_image"]);
  };
  EXPECT_EQ(sample({{1, {"right"}}}), route_at_chop(source, true));
  EXPECT_TRUE(refuses([&] { sample({}); }, "has none for"));
  EXPECT_TRUE(refuses([&] { sample({{1, {"right", "right"}}}); }, "'right' twice"));
  EXPECT_TRUE(refuses([&] { sample({{1, {"right"}}, {1, {"left"}}}); }, "has two routes"));
}

}  // namespace
}  // namespace rasterfeed::test
