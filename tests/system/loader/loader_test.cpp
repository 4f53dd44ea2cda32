#include <fmt/core.h>
#include <sys/wait.h>

#include <cmath>
#include <csignal>
#include <set>
#include <thread>

#include "tests/support/software_gl.h"
#include "tests/support/streams.h"

namespace rasterfeed::test {
namespace {

class Loading : public Sandbox {
 protected:
  Stream read(const LoaderOptions& with) const { return read_all(Loader(dataset, with).epoch()); }

  const Source source = write_small_town(data);
  Dataset dataset = Dataset::ego(source);
  LoaderOptions options{
      .batch_size = 7, .shuffle = true, .seed = 3, .image_dtype = DType::uint8, .renderers = {Renderer::cpu, 2}};
};

TEST_F(Loading, GivesOneStreamForAnyRenderersBatchSizeAndDepth) {
  dataset = Dataset::agents(source);
  const Stream wanted = read(options);
  for (const auto [workers, batch_size, depth] : {std::array{1, 1, 1}, {5, 64, 0}, {3, 5, 100}, {0, 10'000, 0}}) {
    options.renderers.workers = workers;
    options.batch_size = batch_size;
    options.prefetch_batches = depth;
    EXPECT_TRUE(same_stream(read(options), wanted)) << workers << " workers";
  }
}

TEST_F(Loading, ShufflesEachEpochAnewBySeedAndNumber) {
  options.keys = {"timestamp"};
  Loader loader(dataset, options);
  std::vector<std::vector<std::int64_t>> epochs(3);
  for (auto& stamps : epochs) {
    if (&stamps == &epochs[2]) loader.set_epoch(0);
    for (const Batch& batch : loader) {
      EXPECT_EQ(batch.arrays.size(), 1U);
      for (const std::int64_t stamp : values_of<std::int64_t>(batch["timestamp"])) stamps.push_back(stamp);
    }
    EXPECT_EQ(std::set(stamps.begin(), stamps.end()).size(), std::size_t{small_town_frames});
  }
  EXPECT_NE(epochs[0], epochs[1]);
  EXPECT_EQ(epochs[0], epochs[2]);
  EXPECT_EQ(loader.size(), 9);
}

TEST_F(Loading, GivesFloatsInChannelsLastOrderByTheirStrides) {
  const Batch bytes = whole_batch(dataset.subset({5, 40}));
  const Batch floats = Loader(dataset.subset({5, 40}), {.batch_size = 2, .channels_last = true}).epoch().next().value();
  const Array& image = floats["image"];
  ASSERT_EQ(image.shape, (std::vector<std::int64_t>{2, 9, 50, 72}));
  ASSERT_EQ(image.strides, (std::vector<std::int64_t>{9 * 50 * 72, 1, 72 * 9, 9}));
  const auto planar = values_of<std::uint8_t>(bytes["image"]);
  const auto interleaved = values_of<float>(image);
  constexpr std::size_t area = 50 * 72;
  for (std::size_t i = 0; i < planar.size(); ++i) {
    ASSERT_EQ(interleaved[(i / area / 9 * area + i % area) * 9 + i / area % 9], planar[i] / 255.0F);
  }
}

TEST_F(Loading, NeverChangesAKeptBatchEvenAfterTheLoadersEnd) {
  std::vector<Batch> kept;
  {
    Loader loader(dataset, options);
    for (const Batch& batch : loader) kept.push_back(batch);
    for (int more = 0; more < 3; ++more) read_all(loader.epoch());
  }
  EXPECT_TRUE(processes().empty());
  Stream stream;
  for (const Batch& batch : kept) append(stream, batch);
  EXPECT_TRUE(same_stream(stream, read(options)));
}

TEST_F(Loading, StartsAWholeEpochAfterBreaks) {
  Loader loader(dataset, options);
  for (int broken = 0; broken < 30; ++broken) loader.epoch().next();
  loader.set_epoch(0);
  EXPECT_TRUE(same_stream(read_all(loader.epoch()), read(options)));
}

TEST_F(Loading, RefusesARandomOrderThatIgnoresTheOtherRanks) {
  const Stream alone = read(options);
  const Variable rank("OMPI_COMM_WORLD_RANK", "1");
  const Variable world_size("OMPI_COMM_WORLD_SIZE", "2");
  for (const ShardMode mode : {ShardMode::none, ShardMode::train}) {
    options.shard = {mode};
    EXPECT_TRUE(refuses([&] { read(options); }, "rank 1 of 2"));
  }
  options.shard = {ShardMode::replicated};
  EXPECT_TRUE(same_stream(read(options), alone));
}

TEST_F(Loading, GivesARankItsEpochAgainAfterALookAndAsksForTheEpochAfterALongerBreak) {
  options.shard = {ShardMode::train, 1, 2};
  Loader loader(dataset, options);
  loader.epoch().next();
  EXPECT_TRUE(same_stream(read_all(loader.epoch()), read(options)));
  Epoch broken = loader.epoch();
  broken.next();
  broken.next();
  EXPECT_TRUE(refuses([&] { loader.epoch(); }, "broke off epoch 1"));
  loader.set_epoch(0);
  EXPECT_TRUE(same_stream(read_all(loader.epoch()), read(options)));
}

TEST_F(Loading, RunsTwoEpochsSideBySideWhileAThirdStandsStill) {
  Loader reference(dataset, options);
  const std::array wanted = {read_all(reference.epoch()), read_all(reference.epoch())};
  Loader loader(dataset, options);
  const std::array epochs = {loader.epoch(), loader.epoch()};
  Epoch idle = loader.epoch();
  idle.next();
  std::thread other([&] { EXPECT_TRUE(same_stream(read_all(epochs[1]), wanted[1])); });
  EXPECT_TRUE(same_stream(read_all(epochs[0]), wanted[0]));
  other.join();
}

TEST_F(Loading, ResumesInMidEpochAndAtAnEpochsEnd) {
  Loader first(dataset, options);
  Epoch epoch = first.epoch();
  epoch.next();
  epoch.next();
  EXPECT_EQ(first.state(),
            fmt::format(
                R"({{"version":2,"order":"shuffled; samples {:016x}","samples":60,"seed":3,"epoch":0,"position":14}})",
                dataset.fingerprint()));
  options.seed = 99;
  options.batch_size = 4;
  Loader second(dataset, options);
  second.load_state(first.state());
  EXPECT_TRUE(same_stream(read_all(second.epoch()), read_all(epoch)));
  second.load_state(first.state());
  EXPECT_TRUE(same_stream(read_all(second.epoch()), read_all(first.epoch())));
  EXPECT_TRUE(refuses([&] { Loader(dataset.subset({1}), options).load_state(first.state()); }, "60 samples"));
}

TEST_F(Loading, RefusesTheStateOfOtherSamplesOrWeightsAndTakesVersion1) {
  options.weights = {1, 2};
  const std::string state = Loader(dataset.subset({1, 2}), options).state();
  EXPECT_TRUE(refuses([&] { Loader(dataset.subset({1, 3}), options).load_state(state); }, "other samples"));
  options.weights = {2, 1};
  Loader loader(dataset.subset({1, 2}), options);
  EXPECT_TRUE(refuses([&] { loader.load_state(state); }, "other weights"));
  loader.load_state(R"({"version":1,"order":"weighted","samples":2,"seed":3,"epoch":0,"position":1})");
  EXPECT_EQ(loader.epoch().next().value().size, 1);
}

TEST_F(Loading, DrawsJoinedSourcesEachWithItsOwnConfig) {
  Source closer = source;
  closer.config.pixel_size = 0.25;
  const std::array parts = {dataset.subset({3, -1}), Dataset::ego(closer).subset({3}), dataset.subset({0})};
  Stream wanted;
  for (const Dataset& part : parts) append(wanted, whole_batch(part));
  Stream joined;
  const Batch batch = whole_batch(Dataset::concat(parts));
  EXPECT_EQ(values_of<std::int64_t>(batch["source"]), (std::vector<std::int64_t>{0, 0, 1, 2}));
  append(joined, batch);
  joined.erase("source");
  EXPECT_TRUE(same_stream(joined, wanted));
}

TEST_F(Loading, RefusesACallersBadIndexInItsTurn) {
  std::vector<std::vector<std::int64_t>> lists = {{2}, {60}, {1, -1}};
  Epoch epoch = Loader(dataset, options).batches([&lists]() -> std::optional<std::vector<std::int64_t>> {
    if (lists.empty()) return std::nullopt;
    auto list = lists.back();
    lists.pop_back();
    return list;
  });
  EXPECT_EQ(values_of<std::int64_t>(epoch.next().value()["frame_index"]), (std::vector<std::int64_t>{1, 29}));
  EXPECT_TRUE(refuses([&] { epoch.next(); }, "index 60", ErrorKind::index));
  EXPECT_EQ(epoch.next().value().size, 1);
  EXPECT_FALSE(epoch.next());
}

TEST_F(Loading, IsNotDisturbedByAForkedChild) {
  const Stream wanted = read(options);
  std::optional<Loader> loader(std::in_place, dataset, options);
  const auto fork_once = [&](int batches) {
    if (batches != 2) return;
    const pid_t child = ::fork();
    if (child == 0) ::_exit(refuses([&] { loader->epoch(); }, "fork") ? 0 : 1);
    int status = -1;
    ::waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  };
  EXPECT_TRUE(same_stream(read_all(loader->epoch(), fork_once), wanted));
}

TEST_F(Loading, NamesALauncherThatIsNotRunning) {
  options.launcher = folder / "nobody";
  EXPECT_TRUE(refuses([this] { read(options); }, "nobody: the launcher is not running", ErrorKind::system));
}

class Recovery : public Loading {
 protected:
  void expect_same_stream_after(std::string_view program, int signal, const std::set<int>& at_batches) {
    dataset = Dataset::concat(std::vector(10, dataset));
    options.batch_size = 20;
    options.prefetch_batches = 4;
    const Stream wanted = read(options);
    const auto strike = [&](int batches) {
      if (at_batches.contains(batches)) signal_all(program, signal);
    };
    EXPECT_TRUE(same_stream(read_all(Loader(dataset, options).epoch(), strike), wanted));
  }
};

TEST_F(Recovery, FromKilledRenderersKeepsTheStream) {
  expect_same_stream_after("rasterfeed-cpu", SIGKILL, {1, 9, 17, 25});
}

TEST_F(Recovery, FromStoppedRenderersKeepsTheStream) { expect_same_stream_after("rasterfeed-cpu", SIGSTOP, {3}); }

TEST_F(Recovery, FromAKilledLauncherKeepsTheStream) {
  expect_same_stream_after("rasterfeed-launcher", SIGKILL, {1, 9, 17});
}

TEST_F(Recovery, FromATerminatedLauncherKeepsTheStream) {
  expect_same_stream_after("rasterfeed-launcher", SIGTERM, {3});
}

TEST_F(Recovery, FromAStoppedLauncherKeepsTheStream) { expect_same_stream_after("rasterfeed-launcher", SIGSTOP, {3}); }

TEST_F(Recovery, FromTheDeathOfEveryHelperAtOnceKeepsTheStream) {
  expect_same_stream_after("rasterfeed-", SIGKILL, {2, 12});
}

TEST_F(Loading, EndsStoppedHelpersWithTheLoader) {
  {
    options.renderers.workers = 1;  // So that the batch shows that all have started.
    Loader loader(dataset, options);
    loader.epoch().next();
    signal_all("rasterfeed-", SIGSTOP);
  }
  EXPECT_TRUE(eventually([this] { return processes().empty(); }));
}

class EachRenderer : public Loading, public ::testing::WithParamInterface<Renderer> {
 protected:
  void SetUp() override {
    if (GetParam() == Renderer::gl && !has_software_gl()) GTEST_SKIP() << "there is no OpenGL";
    options.renderers.kind = GetParam();
  }

  /// One sample a job, on the CPU.
  Stream read_singly() const {
    LoaderOptions single = options;
    single.batch_size = single.prefetch_batches = 1;
    single.renderers = {Renderer::cpu, 1};
    return read(single);
  }
};

TEST_P(EachRenderer, GivesTheSameStreamAlsoWhenKilled) {
  options.prefetch_batches = 2;
  const auto kill_once = [this](int batches) {
    if (batches == 3) signal_all(GetParam() == Renderer::gl ? "rasterfeed-gl" : "rasterfeed-cpu", SIGKILL);
  };
  EXPECT_TRUE(same_stream(read_all(Loader(dataset, options).epoch(), kill_once), read_singly()));
}

TEST_P(EachRenderer, ThrowsABadRowsCauseInItsBatchsTurnAndGoesOn) {
  demo::Scene scene = empty_scene(12);
  scene.frames[6].agents = {car(1, NAN, 0)};
  Source damaged = write_scenes(data, {scene});
  damaged.config.history_num_frames = 0;
  Epoch epoch = Loader(Dataset::ego(damaged), {.batch_size = 4, .renderers = {GetParam(), 1}}).epoch();
  EXPECT_EQ(epoch.next().value().size, 4);
  EXPECT_TRUE(refuses([&] { epoch.next(); },
                      "sample 6: " + (data / "a.zarr").string() + ": agents row 0 has centroid (nan, 0)"));
  EXPECT_EQ(values_of<std::int64_t>(epoch.next().value()["frame_index"]), (std::vector<std::int64_t>{8, 9, 10, 11}));
  EXPECT_FALSE(epoch.next());
}

TEST_P(EachRenderer, DeliversSamplesThatOverflowTheirSlot) {
  // Slots are sized for nearly empty box channels. Here boxes cover most of all 42.
  demo::Scene scene = empty_scene(150);
  for (std::size_t f = 0; f < scene.frames.size(); ++f) {
    scene.frames[f].agents = {car(1, 0, 0, 0.01F * static_cast<float>(f))};
  }
  Source dense = write_scenes(data, {scene});
  dense.config = {
      .history_num_frames = 20, .raster_size = {32, 32}, .pixel_size = 0.06, .map_type = MapType::box_debug};
  dataset = Dataset::ego(dense);
  options.batch_size = 150;
  options.renderers.workers = 1;
  EXPECT_TRUE(same_stream(read(options), read_singly()));
}

TEST_P(EachRenderer, GivesFieldsAloneWhenTheImageIsNotWanted) {
  const Stream all = read_singly();
  options.keys = {"centroid"};
  EXPECT_TRUE(same_stream(read(options), {{"centroid", all.at("centroid")}}));
}

INSTANTIATE_TEST_SUITE_P(, EachRenderer, ::testing::Values(Renderer::cpu, Renderer::gl),
                         [](const auto& info) { return info.param == Renderer::gl ? "Gl" : "Cpu"; });

}  // namespace
}  // namespace rasterfeed::test
