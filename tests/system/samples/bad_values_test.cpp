// Files that are well formed, and hold values that no recording has. What is expected was seen in l5kit 1.5.0.
#include <cmath>

#include "demo/map_writer.h"
#include "producer/sources/lyft/lyft_map_reader.h"
#include "tests/support/streams.h"

namespace rasterfeed::test {
namespace {

/// Agent row 2 f is track 1 in frame f, and the next row is track 2.
class BadPose : public Sandbox {
 protected:
  BadPose() {
    for (demo::Frame& frame : scene.frames) frame.agents = {car(1, 5, 5), car(2, 10, -5)};
  }

  Stream sample(bool ego, std::int64_t index) const {
    const Source source = write_scenes(data, {scene});
    Stream stream;
    append(stream, whole_batch((ego ? Dataset::ego(source) : Dataset::all_agents(source)).subset({index})));
    return stream;
  }

  demo::Scene scene = empty_scene(9);
  demo::Agent& agent(int frame, int track) { return scene.frames[frame].agents[track - 1]; }
};

// l5kit leaves the box out, and paints stray pixels.
TEST_F(BadPose, OfABoxIsAnErrorThatNamesItsRow) {
  for (const auto& [spoil, named] : std::vector<std::pair<void (*)(demo::Agent&), std::string>>{
           {[](demo::Agent& a) { a.centroid[0] = NAN; }, "centroid (nan, -5)"},
           {[](demo::Agent& a) { a.centroid[1] = -INFINITY; }, "centroid (10, -inf)"},
           {[](demo::Agent& a) { a.extent[0] = 1e30F; }, "centroid (10, -5), extent (1e+30, 2)"},
           {[](demo::Agent& a) { a.yaw = NAN; }, "centroid (10, -5), extent (4, 2) and yaw nan"}}) {
    spoil(agent(1, 2) = car(2, 10, -5));
    EXPECT_TRUE(refuses([this] { sample(true, 2); }, "a.zarr: agents row 3 has " + named));
  }
}

// l5kit gives NaN targets.
TEST_F(BadPose, OfTheSubjectIsAnErrorNowOrInItsFuture) {
  agent(3, 1).centroid[0] = 1e300;
  EXPECT_TRUE(refuses([this] { sample(false, 6); }, "agents row 6 has centroid (1e+300, 5)"));
  EXPECT_TRUE(refuses([this] { sample(false, 0); }, "agents row 6 has centroid (1e+300, 5)"));
  scene.frames[8].ego_translation[1] = NAN;
  EXPECT_TRUE(refuses([this] { sample(true, 8); }, "frames row 8 has ego_translation (0, nan)"));
  EXPECT_TRUE(refuses([this] { sample(true, 6); }, "frames row 8 has ego_translation (0, nan)"));
}

TEST_F(BadPose, ThatASampleDoesNotUseChangesNothing) {
  const Stream wanted = sample(true, 2);
  agent(8, 1).centroid[0] = NAN;
  agent(2, 1).velocity[0] = agent(2, 1).extent[2] = NAN;
  scene.frames[2].ego_translation[2] = NAN;
  auto& agents = scene.frames[2].agents;
  agents.push_back(car(3, 1e7, 1e7));
  agents.emplace_back(car(4, NAN, NAN)).label_probabilities = {};
  agents.emplace_back(car(5, 0, 8)).label_probabilities[demo::label::car] = NAN;
  EXPECT_TRUE(same_stream(sample(true, 2), wanted));
}

TEST_F(BadPose, IsNotSelected) {
  agent(4, 2).centroid[0] = NAN;
  agent(4, 1).yaw = INFINITY;
  // Of frames 1 to 7, track 1 loses 3 to 5 by its turns, and track 2 the same by its distance.
  EXPECT_EQ(Dataset::agents(write_scenes(data, {scene}), {1, 1}).size(), 8);
}

class BadMap : public Sandbox {
 protected:
  BadMap() {
    source.config.map_type = MapType::semantic_debug;
    demo::write_map(data, map);
  }

  ::testing::AssertionResult is_refused(std::string_view part) const {
    return refuses([this] { Dataset::ego(source); }, part);
  }

  Source source = write_scenes(data, {empty_scene(1)});
  demo::Map map = {{{"lane", {{-10, 4, 0}, {30, 4, 0}}, {{-10, -4, 0}, {30, -4, 0}}}}};
  const fs::path file = data / "semantic_map/semantic_map.pb";
};

TEST_F(BadMap, FarFromTheSceneGivesWhiteGround) {
  demo::Scene far = empty_scene(1);
  far.frames[0].ego_translation = {5e4, -1e7, 0};
  write_scenes(data, {far});
  EXPECT_EQ(values_of<std::uint8_t>(whole_batch(Dataset::ego(source))["image"]),
            std::vector<std::uint8_t>(3 * 64 * 96, 255));
}

TEST_F(BadMap, IsRefusedWhereverAnElementIsCut) {
  const std::string whole = text_of(file);
  const std::size_t after_name = whole.find("demo") + 4;
  for (std::size_t size = after_name + 1; size < whole.size(); ++size) {
    EXPECT_TRUE(refuses([&] { parse_lyft_map(whole.substr(0, size), "m.pb"); }, "m.pb: the map is cut")) << size;
  }
  write_file(file, "");
  EXPECT_TRUE(is_refused("semantic_map.pb: the map is empty"));
}

TEST_F(BadMap, IsRefusedByTheElementThatIsWrong) {
  map.lanes[0].right.clear();
  demo::write_map(data, map);
  EXPECT_TRUE(is_refused("element 'lane' has 0, 0 and 0 deltas"));
  demo::write_map(data, {.crosswalks = {{"walk", std::vector<demo::Point>(4096)}}});
  EXPECT_TRUE(is_refused("element 'walk' has 4096"));
  demo::write_map(data, {.crosswalks = {{"walk", std::vector<demo::Point>(3)}}});
  std::string bytes = text_of(file);
  bytes.at(bytes.find("\x0a\x0a\x0d") + 6) = 0x7f;  // The latitude's highest byte.
  write_file(file, bytes);
  EXPECT_TRUE(is_refused("element 'walk' has a geo_frame at latitude 21"));
}

TEST_F(BadMap, IsRefusedWithAMatrixThatCannotPlaceIt) {
  for (const auto [row, named] : {std::array{"[0, 0, 0, 0]", "meta.json: world_to_ecef must be an invertible"},
                                  {"[1, 0, 0]", "4 x 4"},
                                  {"[\"1\", 0, 0, 0]", "4 x 4"},
                                  {"[1e-305, 0, 0, 0]", "meta.json: world_to_ecef puts element 'lane'"}}) {
    write_file(data / "meta.json",
               replaced(R"({"world_to_ecef": [ROW, [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]})", "ROW", row));
    EXPECT_TRUE(is_refused(named));
  }
}

TEST_F(BadMap, IsNamedAsStillInItsTar) {
  fs::remove(file);
  write_file(data / "semantic_map.tar", "packed");
  EXPECT_TRUE(is_refused("semantic_map.tar: the data is still in its tar"));
  source.config.semantic_map_key = "semantic_map.tar";
  EXPECT_TRUE(is_refused("semantic_map.tar: the data is still in its tar"));
}

}  // namespace
}  // namespace rasterfeed::test
