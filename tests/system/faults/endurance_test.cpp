// What befalls a launcher in a long life.
#include "tests/support/daemon.h"

namespace rasterfeed::test {
namespace {

using Endurance = Daemon;

TEST_F(Endurance, ServeOutlivesAHangUpUnderNohup) {
  prelude = "exec nohup";
  serve();
  ::kill(server->id(), SIGHUP);
  EXPECT_TRUE(same_stream(read_all(attach(options).epoch()), read_all(Loader(dataset, options).epoch())));
}

TEST_F(Endurance, ServeTriesAgainWhenARendererCannotBeStartedForAMoment) {
  const Stream wanted = read_all(Loader(dataset, options).epoch());
  fake_renderer("rasterfeed-gl", "exec \"$CPU\"");
  serve({"--renderer", "gl", "--workers", "1"});
  Loader loader = attach(options);
  fs::rename(folder / "rasterfeed-gl", folder / "away");
  fs::create_directory(folder / "rasterfeed-gl");
  signal_all("rasterfeed-cpu", SIGKILL);
  ASSERT_TRUE(eventually([this] { return says("serve", "trying again"); })) << text_of(folder / "serve");
  fs::remove(folder / "rasterfeed-gl");
  fs::rename(folder / "away", folder / "rasterfeed-gl");
  EXPECT_TRUE(same_stream(read_all(loader.epoch()), wanted));
}

TEST_F(Endurance, ALoaderGoesOnWhenItsLaunchersSocketsAreCleanedAway) {
  const Stream wanted = read_all(Loader(dataset, options).epoch());
  const auto clean_and_kill = [this](int batches) {
    if (batches != 2) return;
    for (const auto& entry : fs::directory_iterator(temporary)) fs::remove_all(entry);
    signal_all("rasterfeed-cpu", SIGKILL);
  };
  EXPECT_TRUE(same_stream(read_all(Loader(dataset, options).epoch(), clean_and_kill), wanted));
}

TEST_F(Endurance, AnIdleTrainerInheritsOnlyOneWindowFromThoseWhoLeave) {
  serve({"--renderer", "cpu", "--workers", "1", "--share-window", "16"});
  const Loader idle = attach(options);
  const auto drawn_for = [this](std::vector<std::int64_t> indices) {
    const std::uint64_t before = report().work.drawn;
    read_all(Loader(dataset.subset(std::move(indices)),
                    {.batch_size = 16, .image_dtype = DType::uint8, .launcher = launcher})
                 .epoch());
    EXPECT_TRUE(eventually([this] { return report().trainers.size() == 1; }));
    return report().work.drawn - before;
  };
  ASSERT_TRUE(eventually([this] { return report().trainers.size() == 1; }));
  std::array<std::vector<std::int64_t>, 3> runs;
  for (std::int64_t i = 0; i < 48; ++i) runs[i / 16].push_back(i);
  for (const auto& run : runs) EXPECT_EQ(drawn_for(run), 16U);
  EXPECT_EQ(drawn_for(runs[2]), 0U);
  EXPECT_EQ(drawn_for(runs[0]), 16U);
}

TEST_F(Endurance, ALoadersFirstStatsLeaveOutWhatTheLauncherDidBefore) {
  serve({"--renderer", "cpu", "--workers", "1"});
  ASSERT_TRUE(eventually([this] { return report().age_ns > 1'000'000'000; }));
  Loader loader = attach(options);
  loader.epoch().next();
  const std::string stats = loader.stats();
  const double seconds = std::stod(stats.substr(stats.find(':', stats.find("\"seconds\"")) + 1));
  EXPECT_LT(seconds + 1, static_cast<double>(report().age_ns) / 1e9);
}

}  // namespace
}  // namespace rasterfeed::test
