#include <set>

#include "demo/map_writer.h"
#include "tests/support/samples.h"

namespace rasterfeed::test {
namespace {

constexpr Augmentation moving{.mirror = 0.5, .rotate = 180, .shift = 3, .scale = 0.5};
constexpr Augmentation everything{0.5, 20, 2, 0.2, 0.3, 0.3};

class Augmenting : public Sandbox {
 protected:
  static constexpr int present = 3;
  static constexpr int subject_channel = present + 1;
  static Spot place_at(int frame) { return {100.0 + 2 * frame, 200 + 0.2 * frame * frame}; }

  /// Track 1 drives a bend. Track 2 is parked where, and as, it will be three frames on.
  Dataset bend(MapType map_type = MapType::box_debug) {
    demo::Scene scene = empty_scene(present + 4);
    for (int f = 0; f < present + 4; ++f) {
      scene.frames[f].agents = {car(1, place_at(f)[0], place_at(f)[1], 0.3F * f),
                                car(2, place_at(6)[0], place_at(6)[1], 0.3F * 6), car(3, 100, 208)};
      scene.frames[f].ego_translation = {110, 195, 0};
    }
    Source source = write_scenes(data, {scene});
    source.config = {.history_num_frames = present,
                     .future_num_frames = 3,
                     .raster_size = {192, 192},
                     .pixel_size = 0.25,
                     .ego_center = {0.5, 0.5},
                     .map_type = map_type};
    if (map_type != MapType::box_debug) source.config.layers = {{{{"crosswalk_area"}}}};
    const Dataset all = Dataset::all_agents(source);
    return all.subset({all.find(0, present, 1)});
  }
};

TEST_F(Augmenting, LeavesTargetsAndHistoryOnTheirBoxesAndTrueInTheWorld) {
  const Dataset dataset = bend();
  const Batch plain = whole_batch(dataset);
  const Batch batch = augmented_copies(dataset, 60, moving);
  std::set<bool> sides;
  std::set<std::string> pictures;
  for (std::int64_t row = 0; row < batch.size; ++row) {
    SCOPED_TRACE(row);
    const Sample sample{batch, row};
    const auto expect_box = [&](int channel, Spot centre, double yaw, Spot extent) {
      const auto pixel = [&](double along, double across) {
        along *= extent[0] / 2;
        across *= extent[1] / 2;
        return sample.pixel(
            channel, sample.through("raster_from_agent", {centre[0] + along * std::cos(yaw) - across * std::sin(yaw),
                                                          centre[1] + along * std::sin(yaw) + across * std::cos(yaw)}));
      };
      for (const double way : {-1, 1}) {
        EXPECT_EQ(pixel(0.7 * way, 0), 255);
        EXPECT_EQ(pixel(1.6 * way, 0), 0);
        EXPECT_EQ(pixel(0, 2.1 * way), 0);
      }
    };
    expect_box(0, sample.pair("target_positions", 2), sample.values<float>("target_yaws")[2],
               sample.pair("future_extents", 2));
    for (int step = 0; step <= present; ++step) {
      expect_box(subject_channel + step, sample.pair("history_positions", step),
                 sample.values<float>("history_yaws")[step], sample.pair("history_extents", step));
    }
    for (const int axis : {0, 1}) {
      const Spot target = sample.pair("target_positions", 0);
      EXPECT_NEAR(sample.through("world_from_agent", target)[axis], place_at(present + 1)[axis], 1e-4);
      EXPECT_NEAR(sample.through("agent_from_world", place_at(present + 1))[axis], target[axis], 1e-4);
      EXPECT_NEAR(sample.pair("target_velocities", 0)[axis],
                  (target[axis] - sample.pair("history_positions", 0)[axis]) * 10, 1e-3);
      EXPECT_NEAR(sample.through("raster_from_agent", {3, 4})[axis],
                  (Sample{plain, 0}.through("raster_from_agent", {3, 4})[axis]), 1e-9);
    }
    const auto* m = sample.values<double>("agent_from_world");
    sides.insert(m[0] * m[4] > m[1] * m[3]);
    pictures.insert(sample.channels(0));
  }
  EXPECT_EQ(sides.size(), 2U);
  EXPECT_EQ(std::ssize(pictures), batch.size);
}

TEST_F(Augmenting, MovesTheMapTooAndFindsWhatShrinkingBringsIntoView) {
  const auto square = [](double x, double y) {
    return demo::Crosswalk{std::to_string(x),
                           {{x - 4, y - 4, 0}, {x + 4, y - 4, 0}, {x + 4, y + 4, 0}, {x - 4, y + 4, 0}}};
  };
  demo::write_map(data, {.crosswalks = {square(106, 208), square(160, 202)}});
  const Batch batch = augmented_copies(bend(MapType::semantic_debug), 60, {.mirror = 0.5, .rotate = 180, .scale = 2});
  std::array<int, 2> seen{};
  for (std::int64_t row = 0; row < batch.size; ++row) {
    const Sample sample{batch, row};
    const std::array shown = {sample.pixel_in_world(0, {106, 208}), sample.pixel_in_world(0, {160, 202})};
    for (const int i : {0, 1}) {
      EXPECT_TRUE(shown[i] == 255 || shown[i] == -1) << row;
      seen[i] += shown[i] == 255 ? 1 : 0;
    }
    EXPECT_LE(sample.pixel_in_world(0, {106, 197}), 0) << row;
  }
  EXPECT_GT(std::min(seen[0], seen[1]), 3);
}

TEST_F(Augmenting, DropsAnAgentFromAllFramesAndNeverTheSubject) {
  const Batch batch = augmented_copies(bend(), 100, {.drop_agents = 0.3});
  std::set<std::string> pictures;
  int dropped = 0;
  for (std::int64_t row = 0; row < batch.size; ++row) {
    const Sample sample{batch, row};
    EXPECT_EQ(sample.channels(0), sample.channels(present));
    EXPECT_FALSE(sample.is_blank(subject_channel));
    for (const Spot parked : {place_at(6), Spot{100, 208}, Spot{110, 195}})
      dropped += sample.pixel_in_world(0, parked) == 0 ? 1 : 0;
    pictures.insert(sample.channels(0));
  }
  EXPECT_NEAR(dropped, 90, 25);
  EXPECT_GE(pictures.size(), 7U);
}

TEST_F(Augmenting, CutsTheHistoryOfPictureAndFieldsAlike) {
  const Batch batch = augmented_copies(bend(), 60, {.drop_history = 0.7});
  std::set<int> lengths;
  for (std::int64_t row = 0; row < batch.size; ++row) {
    const Sample sample{batch, row};
    const auto* available = sample.values<float>("history_availabilities");
    const auto length = static_cast<int>(std::count(available, available + present + 1, 1));
    for (int step = 0; step <= present; ++step) {
      EXPECT_EQ(available[step], step < length ? 1 : 0);
      EXPECT_EQ(sample.is_blank(step), step >= length);
      EXPECT_EQ(sample.is_blank(subject_channel + step), step >= length);
    }
    EXPECT_EQ(sample.values<std::int64_t>("frame_index")[0], present);
    lengths.insert(length);
  }
  EXPECT_EQ(lengths, (std::set{1, 2, 3, 4}));
}

TEST_F(Augmenting, DependsOnSeedEpochAndPositionAlone) {
  const Dataset dataset = Dataset::ego(write_small_town(data)).subset(std::vector<std::int64_t>(12, 20));
  const auto loader = [&](std::int64_t batch_size, int workers, std::uint64_t seed, Shard shard = {}) {
    return Loader(dataset, {.batch_size = batch_size,
                            .seed = seed,
                            .shard = shard,
                            .renderers = {Renderer::cpu, workers},
                            .augment = everything});
  };
  Loader first = loader(4, 1, 7);
  const Stream epoch_0 = read_all(first.epoch());
  EXPECT_TRUE(same_stream(read_all(loader(5, 2, 7).epoch()), epoch_0));
  EXPECT_FALSE(same_stream(read_all(loader(4, 1, 8).epoch()), epoch_0));
  EXPECT_FALSE(same_stream(read_all(loader(3, 1, 7, {ShardMode::train, 0, 2}).epoch()),
                           read_all(loader(3, 1, 7, {ShardMode::train, 1, 2}).epoch())));

  Epoch second = first.epoch();
  second.next();
  Loader resumed = loader(2, 2, 0);
  resumed.load_state(first.state());
  const Stream rest = read_all(second);
  EXPECT_TRUE(same_stream(read_all(resumed.epoch()), rest));
  EXPECT_FALSE(epoch_0.at("image").ends_with(rest.at("image")));

  const auto batches = [](int count) {
    return [count]() mutable { return count-- > 0 ? std::optional(std::vector<std::int64_t>{0, 1}) : std::nullopt; };
  };
  EXPECT_FALSE(same_stream(read_all(first.batches(batches(2))), read_all(first.batches(batches(2)))));
  const std::string whole = read_all(first.batches(batches(3), 5, 1, 0)).at("image");
  EXPECT_TRUE(whole.ends_with(read_all(resumed.batches(batches(2), 5, 1, 1)).at("image")));
  EXPECT_FALSE(whole.ends_with(read_all(resumed.batches(batches(2), 5, 1, 0)).at("image")));
}

// Resume states rely on these.
TEST_F(Augmenting, KeepsItsDrawsFromVersionToVersion) {
  const Batch batch = augmented_copies(bend(), 2, everything);
  const Spot target = Sample{batch, 1}.pair("target_positions", 2);
  EXPECT_NEAR(target[0], 7.83916, 1e-4);
  EXPECT_NEAR(target[1], 0.74700, 1e-4);
}

TEST_F(Augmenting, RefusesValuesOutOfRange) {
  const Dataset dataset = bend();
  EXPECT_TRUE(refuses([&] { Loader(dataset, {.augment = {.mirror = 2}}); }, "mirror is 2; give a chance from 0 to 1"));
  EXPECT_TRUE(refuses([&] { Loader(dataset, {.augment = {.rotate = NAN}}); }, "rotate is nan"));
  EXPECT_TRUE(refuses([&] { Loader::size_for(dataset, {.augment = {.scale = -0.1}}); }, "scale is -0.1"));
}

}  // namespace
}  // namespace rasterfeed::test
