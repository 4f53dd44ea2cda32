#include <cstring>
#include <set>

#include "rasterfeed/sample_reader.h"
#include "tests/support/streams.h"

namespace rasterfeed::test {
namespace {

class Datasets : public Sandbox {
 protected:
  static Dataset join(const std::vector<Dataset>& parts) { return Dataset::concat(parts); }

  /// A scene of four frames with one car, which stands at `x`.
  Source with_car_at(double x, const std::string& name) const {
    demo::Scene scene = empty_scene(4);
    for (auto& frame : scene.frames) frame.agents.push_back(car(1, x, 0));
    return write_scenes(data / name, {scene});
  }

  const Source source = with_car_at(5, "first");
  const Dataset ego = Dataset::ego(source);
};

TEST_F(Datasets, HaveOneFingerprintForTheSameSamples) {
  Source elsewhere = with_car_at(5, "copy");
  elsewhere.config.raster_size = {17, 19};
  EXPECT_EQ(Dataset::ego(elsewhere).fingerprint(), ego.fingerprint());
  EXPECT_EQ(join({ego.subset({0, 1}), ego.subset({2, 3})}).fingerprint(), ego.fingerprint());
  EXPECT_EQ(ego.every_nth_frame(2).fingerprint(), ego.subset({0, 2}).fingerprint());
  fs::remove_all(cache);
  EXPECT_EQ(Dataset::ego(source).fingerprint(), ego.fingerprint());
}

TEST_F(Datasets, HaveAnotherFingerprintForAnyOtherSamples) {
  const Dataset other = Dataset::ego(with_car_at(6, "other"));
  const Dataset agents = Dataset::all_agents(source);
  std::set<std::uint64_t> seen;
  for (const Dataset& dataset :
       {ego, other, agents, ego.subset({0, 1, 3, 2}), ego.subset({0, 1}), ego.subset({2, 3}), ego.subset({}),
        join({ego, other}), join({other, ego}), join({ego, ego}), agents.subset({1}),
        Dataset::chopped_agents(source, {.frames = 2, .min_frame_future = 0})}) {
    EXPECT_TRUE(seen.insert(dataset.fingerprint()).second) << "dataset " << seen.size();
  }
}

TEST_F(Datasets, NumberTheSourcesOfNestedJoinsByTheirPlace) {
  const Dataset other = Dataset::ego(with_car_at(6, "other"));
  const Dataset joined = join({join({ego, other}), ego.subset({}), ego}).subset({11, 4, 0});
  EXPECT_EQ(joined.info(0).source, 3);
  EXPECT_EQ(joined.info(1).source, 1);
  EXPECT_EQ(joined.info(2).source, 0);
  EXPECT_EQ(joined.find(0, 3, -1, 3), 0);
  EXPECT_TRUE(joined.scene_indices(0, 2).empty());
  EXPECT_TRUE(refuses([&] { joined.scene_indices(0, 4); }, "no source 4", ErrorKind::index));
}

TEST_F(Datasets, RefuseALookupThatCouldMeanSeveralSources) {
  const Dataset joined = join({ego, Dataset::ego(with_car_at(6, "other"))});
  EXPECT_TRUE(refuses([&] { joined.scenario_id(0); }, "joins several sources"));
  EXPECT_EQ(joined.scenario_id(0, 1), "0");
  EXPECT_EQ(join({ego, ego}).frame_indices(1), (std::vector<std::int64_t>{1, 5}));
}

TEST_F(Datasets, JoinMorePartsOfOneSourceThanThereMayBeSources) {
  const Dataset joined = join(std::vector(3000, ego.subset({2})));
  EXPECT_EQ(joined.info(-1).source, 2999);
  EXPECT_EQ(values_of<std::int64_t>(whole_batch(joined.subset({-1}))["frame_index"]), std::vector<std::int64_t>{2});
}

TEST_F(Datasets, AreReadOnTheCallingThreadWithTheLoadersBytes) {
  const Dataset joined = join({ego, Dataset::ego(with_car_at(6, "other"))});
  const std::vector<std::int64_t> indices = {5, 0, -1};
  const Augmentation augment{.mirror = 0.5, .rotate = 30};
  const Batch got =
      SampleReader(joined, {.image_dtype = DType::float16, .channels_last = true, .augment = augment}).read(indices, 7);
  Loader loader(joined, {.image_dtype = DType::float16, .channels_last = true, .augment = augment});
  const Batch want = loader.batches([&] { return std::optional(indices); }, 7, 0, 0).next().value();
  ASSERT_EQ(got.arrays.size(), want.arrays.size());
  for (const Array& array : want.arrays) {
    ASSERT_EQ(got[array.key].shape, array.shape);
    EXPECT_EQ(got[array.key].strides, array.strides);
    EXPECT_EQ(std::memcmp(got[array.key].data, array.data, array.bytes()), 0) << array.key;
  }
  EXPECT_EQ(values_of<std::int64_t>(SampleReader(joined, {.keys = {"index"}}).read(-1)["index"]),
            std::vector<std::int64_t>{7});
  EXPECT_TRUE(refuses([&] { SampleReader(joined).read(8); }, "outside the dataset", ErrorKind::index));
}

TEST_F(Datasets, GiveTheSceneSamplesThatTheSpecChooses) {
  Source scenes = source;
  EXPECT_TRUE(refuses([&] { Dataset::scenes(scenes); }, "no section scene"));
  scenes.config = parse_config(
      "scene: {subjects: ego, frame: world, time: {past: 0, future: 0, present: 2}, agents: {count: 3}, map: false}");
  const Dataset dataset = Dataset::scenes(scenes);
  ASSERT_EQ(dataset.size(), 1);
  EXPECT_EQ(dataset.info(0).frame_index, 2);
  const Batch sample = SampleReader(dataset).read(0);
  EXPECT_EQ(values_of<std::int64_t>(sample["track_ids"]), (std::vector<std::int64_t>{-1, 1, -2}));
  EXPECT_EQ(values_of<double>(sample["past_positions"]).at(2), 5);
  EXPECT_TRUE(refuses([&] { Dataset::scenes(scenes, {.every_frame = true}); }, "selects one frame"));
  EXPECT_TRUE(refuses([&] { Dataset::ego(scenes); }, "chooses the samples"));
}

}  // namespace
}  // namespace rasterfeed::test
