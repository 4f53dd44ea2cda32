#include "consumer/order/order.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "consumer/order/resume_state.h"
#include "tests/support/sandbox.h"

namespace rasterfeed::test {
namespace {

using Indices = std::vector<std::int64_t>;

Indices first_of(const Order& order, std::uint64_t seed, std::uint64_t epoch, std::int64_t count) {
  Indices indices(count);
  for (std::int64_t position = 0; position < count; ++position) indices[position] = order.at(seed, epoch, position);
  return indices;
}

Indices counting(std::int64_t count) {
  Indices indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

TEST(Order, IsAPermutationOfAnySize) {
  for (const std::int64_t size : {1, 2, 3, 255, 256, 257, 1024, 1025, 70'001}) {
    Indices indices = first_of(Order(size, true, {}), size, 3, size);
    std::ranges::sort(indices);
    EXPECT_TRUE(indices == counting(size)) << size;
  }
  EXPECT_EQ(first_of(Order(9, false, {}), 1, 2, 9), counting(9));
}

// A change here would make every stored resume state lose and repeat samples.
TEST(Order, NeverChanges) {
  EXPECT_EQ(first_of(Order(10, true, {}), 0, 0, 10), (Indices{6, 4, 9, 1, 5, 8, 0, 2, 7, 3}));
  EXPECT_EQ(first_of(Order(10, true, {}), 0, 1, 10), (Indices{9, 2, 3, 4, 8, 5, 1, 7, 0, 6}));
  EXPECT_EQ(first_of(Order(198'000'000, true, {}), 42, 7, 3), (Indices{6725715, 74910712, 125399286}));
  EXPECT_EQ(first_of(Order(4, true, {1, 1, 1, 1}), 5, 0, 8), (Indices{1, 3, 1, 1, 3, 1, 2, 0}));
}

TEST(Order, PutsEachSampleFirstAsOften) {
  const Order order(5, true, {});
  std::array<int, 5> counts{};
  for (std::uint64_t seed = 0; seed < 10'000; ++seed) ++counts.at(order.at(seed, 0, 0));
  for (const int count : counts) EXPECT_NEAR(count, 2000, 160);
}

TEST(Order, DrawsInProportionToTheWeights) {
  const Indices drawn = first_of(Order(4, false, {0, 1, 3, 0}), 1, 0, 8000);
  EXPECT_NEAR(std::ranges::count(drawn, 1), 2000, 160);
  EXPECT_EQ(std::ranges::count(drawn, 1) + std::ranges::count(drawn, 2), 8000);
  EXPECT_TRUE(refuses([] { const Order order(3, false, {1, 2}); }, "2 weights for 3"));
  EXPECT_TRUE(refuses([] { const Order order(2, false, {1, NAN}); }, "weight 1"));
  EXPECT_TRUE(refuses([] { const Order order(2, false, {0, 0}); }, "all weights"));
}

/// Takes up to `steps` steps from `position`, which it moves. Gives the batches' sizes, and counts each position.
Indices walk(const Batching& batching, std::int64_t& position, std::vector<int>& seen, std::size_t steps = SIZE_MAX) {
  Indices sizes;
  for (auto step = batching.step_at(position); step && sizes.size() < steps; step = batching.step_at(position)) {
    for (std::int64_t at = step->begin; at < step->end; ++at) ++seen.at(at);
    sizes.push_back(step->end - step->begin);
    position = step->next;
  }
  return sizes;
}

TEST(Batching, SharesTheLastTwoStepsSoThatNoRankIsEmpty) {
  const std::vector<Indices> wanted = {{3, 3}, {3, 3}, {3, 3}, {4, 4}};
  std::vector<int> seen(26);
  for (int rank = 0; rank < 4; ++rank) {
    std::int64_t position = 0;
    EXPECT_EQ(walk(Batching(26, 6, false, {ShardMode::train, rank, 4}), position, seen), wanted[rank]);
  }
  EXPECT_EQ(seen, std::vector<int>(26, 1));
}

TEST(Batching, PadsTheLastStepAtItsEnd) {
  std::vector<int> seen(28);
  for (int rank = 0; rank < 4; ++rank) {
    std::int64_t position = 0;
    EXPECT_EQ(walk(Batching(25, 6, false, {ShardMode::padded, rank, 4}), position, seen), (Indices{6, 1}));
    EXPECT_EQ(position, 25);
  }
  EXPECT_EQ(seen, std::vector<int>(28, 1));
}

void expect_sound_shards(int samples, int batch_size, int ranks, ShardMode mode) {
  SCOPED_TRACE(::testing::Message() << samples << " samples, batches of " << batch_size << ", " << ranks << " ranks");
  std::vector<int> seen(samples);
  for (int rank = 0; rank < ranks; ++rank) {
    const Batching batching(samples, batch_size, false, {mode, rank, ranks});
    std::int64_t position = 0;
    const Indices sizes = walk(batching, position, seen);
    EXPECT_EQ(std::ssize(sizes), batching.batches());
    for (const std::int64_t size : sizes) EXPECT_TRUE(size >= 1 && size <= batch_size);
    if (mode == ShardMode::eval) continue;
    EXPECT_EQ(std::ssize(sizes), (samples + batch_size * ranks - 1) / (batch_size * ranks));
  }
  EXPECT_EQ(std::ranges::count(seen, 0), 0);
  const int repeats = std::accumulate(seen.begin(), seen.end(), 0) - samples;
  EXPECT_LE(repeats, mode == ShardMode::eval || (batch_size > 1 && samples >= ranks) ? 0 : ranks - 1);
}

TEST(Batching, GivesTrainRanksAsManyBatchesAndEvalRanksEachSampleOnce) {
  for (int samples = 0; samples < 70 && !HasFailure(); ++samples) {
    for (const int batch_size : {1, 2, 3, 6}) {
      for (const int ranks : {1, 2, 3, 4, 7}) {
        expect_sound_shards(samples, batch_size, ranks, ShardMode::train);
        expect_sound_shards(samples, batch_size, ranks, ShardMode::eval);
      }
    }
  }
}

TEST(Batching, ResumesOnOtherRanksWithoutLossOrRepeat) {
  for (std::size_t steps = 0; steps <= 4; ++steps) {
    std::vector<int> seen(98);
    std::int64_t saved = 0;
    for (int rank = 0; rank < 4; ++rank) {
      saved = 0;
      walk(Batching(98, 6, false, {ShardMode::train, rank, 4}), saved, seen, steps);
    }
    for (int rank = 0; rank < 3; ++rank) {
      std::int64_t position = saved;
      walk(Batching(98, 5, false, {ShardMode::train, rank, 3}), position, seen);
    }
    EXPECT_EQ(seen, std::vector<int>(98, 1)) << steps;
  }
}

TEST(Batching, DropsAShortLastStepAndRefusesNonsense) {
  EXPECT_EQ(Batching(26, 6, true, {}).batches(), 4);
  EXPECT_EQ(Batching(26, 6, true, {ShardMode::train, 3, 4}).batches(), 1);
  EXPECT_TRUE(refuses([] { const Batching batching(9, 0, false, {}); }, "batch size is 0"));
  EXPECT_TRUE(refuses([] { const Batching batching(9, 1, false, {ShardMode::train, 4, 4}); }, "rank 4"));
  EXPECT_TRUE(refuses([] { const Batching batching(9, 1, true, {ShardMode::eval, 0, 4}); }, "drop_last"));
}

const std::string version_1 =
    R"({"version":1,"order":"shuffled","samples":100,"seed":18446744073709551615,"epoch":3,"position":40})";

TEST(ResumeState, ReadsVersion1AndWritesVersion2WithTheSameKeys) {
  ResumeState state = ResumeState::from_json(version_1);
  EXPECT_EQ(state.order, "shuffled");
  EXPECT_EQ(state.samples, 100);
  EXPECT_EQ(state.seed, UINT64_MAX);
  EXPECT_EQ(state.epoch, 3U);
  EXPECT_EQ(state.position, 40);
  state.fingerprint = fingerprint_text(0xabc, hash_weights(std::vector{1.0, 0.0}));
  const std::string version_2 = state.to_json();
  EXPECT_EQ(version_2, replaced(replaced(version_1, ":1,", ":2,"), "shuffled",
                                "shuffled; samples 0000000000000abc; weights d635cf9b8be81d1e"));
  EXPECT_EQ(ResumeState::from_json(version_2).fingerprint, state.fingerprint);
}

TEST(ResumeState, RefusesALaterOrDamagedOne) {
  for (const auto [from, to, named] : {std::array{":1,", ":3,", "version 3"},
                                       {":40", ":101", "position"},
                                       {":40", ":-1", "position"},
                                       {"\"epoch\"", "\"e\"", "epoch"},
                                       {"}", "", "version"}}) {
    EXPECT_TRUE(refuses([text = replaced(version_1, from, to)] { ResumeState::from_json(text); }, named));
  }
}

}  // namespace
}  // namespace rasterfeed::test
