// The Python tests hold most of what is checked of these three. These cover what only C++ offers.
#include "rasterfeed/live.h"
#include "rasterfeed/rollout.h"
#include "tests/support/samples.h"

namespace rasterfeed::test {
namespace {

class ClosedLoop : public Sandbox {
 protected:
  static std::string image_of(const Batch& batch) {
    return {static_cast<const char*>(batch["image"].data), batch["image"].bytes()};
  }

  const Source source = write_small_town(data);
  const Dataset dataset = Dataset::ego(source);
  const LoaderOptions options{.image_dtype = DType::uint8, .renderers = {Renderer::cpu, 1}};
};

TEST_F(ClosedLoop, ALiveSampleOfARolloutsFramesIsTheRolloutsSample) {
  Config config = source.config;
  config.disable_traffic_light_faces = true;
  const Dataset dark = Dataset::ego({.config = config, .data_root = source.data_root, .path = source.path});
  Rollout rollout(dark, options);
  rollout.reset(std::array{Rollout::Start{.episode = 0, .scene = 0}});
  Pose pose = rollout.ego(0, 8).pose;
  pose.x += 2;
  rollout.set_poses(std::array{Rollout::Edit{.frame = 8, .pose = pose}});
  pose.y += 4;
  const std::int64_t bus =
      rollout.add_agents(std::array{Rollout::Edit{.frame = 8, .pose = pose, .extent = {{9, 3, 3}}}})[0];

  std::vector<LiveFrame> frames;
  for (int frame = 0; frame <= 8; ++frame) {
    frames.push_back({rollout.agents(0, frame)});
    frames.back().agents.push_back({ego_track_id, rollout.ego(0, frame).pose});
  }
  const LiveSampler sampler(dark, {.image_dtype = DType::uint8});
  for (const std::int64_t track : {ego_track_id, bus}) {
    EXPECT_EQ(image_of(sampler.sample(frames, track)),
              image_of(rollout.draw(std::array{Rollout::Subject{0, 8, track}})));
  }
  EXPECT_NE(image_of(sampler.sample(frames)), image_of(Loader(dark.subset({8}), options).epoch().next().value()));
}

TEST_F(ClosedLoop, OwnLanesShowTheirLights) {
  const std::vector<MapElement> map = {{.points = {{-50, 2}, {50, 2}}, .right = {{-50, -2}, {50, -2}}, .id = "main"}};
  Config config = source.config;
  config.disable_traffic_light_faces = false;
  const LiveSampler sampler(config, map, {.image_dtype = DType::uint8});
  const auto red_and_green = [&](const LiveLight& light) {
    const Batch batch = sampler.sample(std::array{LiveFrame{{{ego_track_id}}, {light}}});
    const int red = static_cast<int>(batch["image"].shape[1]) - 3;
    return std::pair(Sample{batch, 0}.pixel_in_world(red, {10, 2}), Sample{batch, 0}.pixel_in_world(red + 1, {10, 2}));
  };
  const auto stop = red_and_green({"main", LightColour::red});
  const auto go = red_and_green({"main", LightColour::green});
  EXPECT_GT(stop.first, stop.second + 100);
  EXPECT_GT(go.second, go.first + 100);
  EXPECT_TRUE(refuses([&] { red_and_green({"mian", LightColour::red}); }, "the lane mian, which the map lacks"));
}

TEST_F(ClosedLoop, APerturbationIsCopiedByEachEpochAndReplayGoesOnAcrossThem) {
  const auto perturbation =
      std::make_shared<Perturbation>(Perturbation{replayed_offsets({{.yaw = 0.25}, {.yaw = 0.5}})});
  Loader loader(dataset.subset({3}).perturbed(perturbation), options);
  const auto yaw_in = [](Epoch epoch) { return values_of<double>(epoch.next().value()["yaw"])[0]; };
  Epoch begun = loader.epoch();
  perturbation->probability = 0;
  const double recorded = yaw_in(loader.epoch());
  EXPECT_NEAR(std::remainder(yaw_in(begun) - recorded, 2 * M_PI), 0.25, 1e-6);
  perturbation->probability = 1;
  EXPECT_NEAR(std::remainder(yaw_in(loader.epoch()) - recorded, 2 * M_PI), 0.5, 1e-6);
  EXPECT_TRUE(refuses([&] { yaw_in(loader.epoch()); }, "all 2 replayed offsets are used up", ErrorKind::index));
  perturbation->probability = 2;
  EXPECT_TRUE(refuses([&] { loader.epoch(); }, "probability is 2"));
}

TEST_F(ClosedLoop, ARolloutStaysWithinTheSelectedFrames) {
  Rollout rollout(dataset.subset({2, 1}));
  const std::vector<Rollout::Stretch> stretches = rollout.stretches();
  ASSERT_EQ(stretches.size(), 1U);
  EXPECT_EQ(std::pair(stretches[0].first_frame, stretches[0].end_frame), (std::pair<std::int64_t, std::int64_t>(1, 3)));
  EXPECT_TRUE(refuses([&] { rollout.reset(std::array{Rollout::Start{}}); }, "selects those from 1 up to 3"));
  rollout.reset(std::array{Rollout::Start{.first_frame = 1}});
  EXPECT_TRUE(refuses([&] { rollout.ego(0, 2); }, "only the steps from 0 to 1", ErrorKind::index));
}

}  // namespace
}  // namespace rasterfeed::test
