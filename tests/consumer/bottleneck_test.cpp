#include "common/base/fail.h"
#include "consumer/stats/formats.h"
#include "tests/support/sandbox.h"

namespace rasterfeed::test {
namespace {

constexpr std::uint64_t second = 1'000'000'000;

/// One second of two renderers and a trainer that waits half of it, with nothing busy.
Report waiting_trainer() {
  const TrainerReport trainer{.age_ns = second,
                              .gauges = {.samples = 1000, .waited_ns = second / 2, .drain_threads = 2},
                              .work = {.drawn = 1000},
                              .slots = 7,
                              .free_slots = 5};
  return {.process = 1,
          .age_ns = second,
          .renderers = {.count = 2, .threads = 2},
          .work = trainer.work,
          .trainers = {trainer}};
}

TEST(Bottleneck, IsTheFirstStageThatHasNoTimeToSpare) {
  Report report = waiting_trainer();
  TrainerReport& trainer = report.trainers[0];
  const auto named = [&report] { return summarise({}, report, {}).bottleneck; };
  EXPECT_TRUE(contains(named(), "prefetch more"));
  trainer.free_slots = 0;
  EXPECT_TRUE(contains(named(), "Expanding images"));
  trainer.slots = 2;
  EXPECT_TRUE(contains(named(), "The ring is"));
  report.use.cpu_ns = second;
  EXPECT_TRUE(contains(named(), "The launcher is"));
  report.work.times.draw_ns = 1.6 * second;
  EXPECT_TRUE(contains(named(), "The cores are"));
  report.renderers.use.disk_faults = 900;
  EXPECT_TRUE(contains(named(), "The disk is"));
  report.renderers.use.cpu_ns = 1.6 * second;
  EXPECT_TRUE(contains(named(), "The renderers are the bottleneck: they work 80% of the time"));
  report.renderers.kind = Renderer::gl;
  EXPECT_TRUE(contains(named(), "The gl renderer's drawing"));
  trainer.work.times.build_ns = second;
  EXPECT_TRUE(contains(named(), "Building draw lists"));
  trainer.gauges.drain_ns = 2 * second;
  EXPECT_TRUE(contains(named(), "Expanding images"));
  trainer.gauges.gpu[0] = 1;
  EXPECT_TRUE(contains(named(), "not pinned"));
  trainer.gauges.waited_ns = second / 100;
  EXPECT_TRUE(contains(named(), "The trainer is the bottleneck: it waits for batches only 1.0%"));
}

TEST(Summary, IsOfTheTimeBetweenTwoReportsOfOneLauncher) {
  const Report before = waiting_trainer();
  Report now = before;
  now.age_ns = now.trainers[0].age_ns = 3 * second;
  now.trainers[0].gauges.samples = 1600;
  EXPECT_EQ(summarise(before, now, {}).samples_per_second, 300);
  EXPECT_EQ(summarise(before, now, {}).waiting, 0);
  now.process = 2;
  EXPECT_EQ(summarise(before, now, {}).seconds, 3);
}

TEST(StatsJson, HasCountsAsIntegersSharesToThreeDecimalsAndNullForWhatIsUnknown) {
  Summary summary{.now = {.pool_bytes = 1ULL << 40}, .waiting = 0.12345};
  summary.gpus.all.emplace_back();
  const std::string json = as_json(summary);
  for (const char* part : {R"({"version":1,)", R"("pool_bytes":1099511627776,)", R"("waiting":0.123,)",
                           R"("trainers":[],)", R"("busy":null,)"})
    EXPECT_TRUE(contains(json, part));
}

TEST(Quoting, KeepsAnyBytesText) {
  EXPECT_EQ(one_line("é\x1b[2J\xff\xc2\x9b\xed\xa0\x80\xe2\x82"), R"(é\x1b[2J\xff\xc2\x9b\xed\xa0\x80\xe2\x82)");
  EXPECT_TRUE(contains(as_json({.bottleneck = "a\"\n\\\xff"}), R"("bottleneck":"a\"\\x0a\\\\xff")"));
  EXPECT_EQ(csv_cell("=1,\"2"), R"("'=1,""2")");
}

}  // namespace
}  // namespace rasterfeed::test
