// The scheduler among several streams, with renderers and pool memory that are only imagined.
#include <algorithm>
#include <set>

#include "demo/random.h"
#include "launcher/schedule/scheduler.h"
#include "tests/support/sandbox.h"

namespace rasterfeed::test {
namespace {

constexpr StreamId a = 101, b = 102, c = 103, d = 104;
constexpr std::uint32_t sample_bytes = 64;
constexpr std::size_t window = 64;

class SeveralStreams : public ::testing::Test {
 protected:
  SeveralStreams() {
    while (newest < 2) scheduler.add_renderer(++newest, 2, 8);
  }

  void attach(std::initializer_list<StreamId> streams, bool sharing = true) {
    for (const StreamId stream : streams) {
      scheduler.add_stream(stream, {4, 16 * sample_bytes});
      if (sharing) scheduler.share_through(stream, pool);
    }
  }

  /// Asks for the rows from `first_row` on.
  void ask(StreamId stream, std::uint64_t first_row, std::size_t count) {
    message::Request request{asked[stream].size(), {}};
    for (std::size_t i = 0; i < count; ++i) request.samples.push_back({first_row + i});
    std::ranges::copy(request.samples, std::back_inserter(asked[stream]));
    answers[stream].resize(asked[stream].size());
    scheduler.request(stream, request);
    scheduler.dispatch();
  }

  /// As a renderer would, so a wrong place in the pool gives a wrong sample.
  void fill(std::size_t index, std::size_t most = SIZE_MAX) {
    const auto [renderer, job] = jobs.at(index);
    jobs.erase(jobs.begin() + static_cast<std::ptrdiff_t>(index));
    const auto count = static_cast<std::uint32_t>(std::min(most, job.samples.size()));
    for (std::uint32_t i = 0; i < count; ++i) {
      const bool copies = !job.pool_rows.empty();
      const SampleRef got = copies ? memory.at(job.place.offset + job.pool_rows[i] * sample_bytes) : job.samples[i];
      EXPECT_EQ(got, asked[job.stream].at(job.first + i));
      if (!copies && job.place.pool != 0) memory[job.place.offset + i * sample_bytes] = got;
    }
    kept += job.pool_rows.empty() && job.place.pool != 0 ? count : 0;
    scheduler.filled(renderer, {job.stream,
                                job.first,
                                job.slot,
                                count,
                                count,
                                count * sample_bytes,
                                0,
                                job.place.pool != 0,
                                {.draw_ns = count * (job.stream == a ? a_sample_ns : 10'000)}});
    for (const message::Filled& slot : std::exchange(filled, {})) {
      for (Ticket ticket = slot.first; ticket < slot.first + slot.count; ++ticket) ++answers[slot.stream].at(ticket);
      if (slot.stream != stopped) scheduler.release(slot.stream, slot.slot);
    }
    scheduler.dispatch();
  }

  void fill_all() {
    while (!jobs.empty()) fill(0);
  }

  void run(std::initializer_list<StreamId> streams, std::uint64_t first_row, std::size_t count) {
    for (std::size_t done = 0; done < count; done += 16) {
      for (const StreamId stream : streams) ask(stream, first_row + done, 16);
      fill_all();
    }
  }

  void crash(RendererId id, const std::optional<std::string>& how) {
    std::erase_if(jobs, [id](const auto& given) { return given.first == id; });
    scheduler.remove_renderer(id, how, newest);
    scheduler.add_renderer(++newest, 2, 8);
    scheduler.dispatch();
  }

  std::size_t answered(StreamId stream) { return std::ranges::count(answers[stream], 1); }
  std::uint64_t drawn() const { return scheduler.work().drawn; }

  std::vector<std::pair<RendererId, message::Job>> jobs;
  std::vector<message::Filled> filled;
  std::map<StreamId, std::vector<SampleRef>> asked;
  std::map<StreamId, std::vector<int>> answers;
  std::map<std::uint64_t, SampleRef> memory;
  std::size_t kept = 0;
  std::uint64_t a_sample_ns = 10'000;
  StreamId stopped = 0;
  RendererId newest = 0;
  std::shared_ptr<SamplePool> pool = std::make_shared<SamplePool>(100, RingShape{8, 64 * sample_bytes}, window);
  Scheduler scheduler{[this](std::uint64_t peer, const Message& message) {
    if (const auto* job = std::get_if<message::Job>(&message)) jobs.emplace_back(peer, *job);
    if (const auto* slot = std::get_if<message::Filled>(&message)) filled.push_back(*slot);
    if (const auto* failed = std::get_if<message::Failed>(&message)) ++answers[failed->stream].at(failed->ticket);
  }};
};

TEST_F(SeveralStreams, InStepHaveEachSampleDrawnOnce) {
  attach({a, b, c, d});
  run({a, b, c, d}, 0, 1600);
  EXPECT_EQ(drawn(), 1600U);
  for (const StreamId stream : {a, b, c, d}) EXPECT_EQ(answered(stream), 1600U);
}

TEST_F(SeveralStreams, InStepUseLittleOfThePool) {
  pool = std::make_shared<SamplePool>(100, RingShape{200, 64 * sample_bytes}, 8000);
  attach({a, b, c});
  run({a, b, c}, 0, 6400);
  EXPECT_EQ(drawn(), 6400U);
  EXPECT_LT(memory.size(), 1024U + 400);  // The early samples, which wait for latecomers, and a few pages.
}

TEST_F(SeveralStreams, ShareAWholeWindowApart) {
  attach({a, b});
  run({a}, 0, window);
  for (std::uint64_t row = 0; row < 800; row += 16) {
    run({b}, row, 16);
    run({a}, row + window, 16);
  }
  EXPECT_EQ(drawn(), 800 + window);
}

TEST_F(SeveralStreams, DrawSeparatelyForOneThatLagsAndShareAgainOnceItHasCaughtUp) {
  attach({a, b});
  run({a}, 0, 1600);
  run({b}, 0, 1600 - 2 * window);
  EXPECT_EQ(scheduler.work().reused, 0U);
  EXPECT_LT(kept, drawn() / 4) << "copies are made that nobody takes";
  run({b}, 1600 - 2 * window, 2 * window);
  run({a, b}, 1600, 160);
  const std::uint64_t before = drawn();
  run({a, b}, 1760, 800);
  EXPECT_EQ(drawn() - before, 800U);
}

TEST_F(SeveralStreams, NeverGetTheirOwnSamplesBackNorOneCopyTwice) {
  attach({a, b});
  for (int epoch = 0; epoch < 3; ++epoch) run({a}, 0, 16);
  EXPECT_EQ(drawn(), 48U);
  for (int epoch = 0; epoch < 5; ++epoch) run({b}, 0, 16);
  EXPECT_EQ(drawn(), 80U);
}

TEST_F(SeveralStreams, TakeWhatALeaderLeftAndThenEmptyThePool) {
  attach({a, b});
  run({a}, 0, 48);
  scheduler.remove_stream(a);
  run({b}, 0, 48);
  EXPECT_EQ(drawn(), 48U);
  run({b}, 48, 2 * window);
  EXPECT_TRUE(pool->is_spent());
}

TEST_F(SeveralStreams, HaveOnlyTheirOpeningKeptWhileAlone) {
  attach({a});
  run({a}, 0, 1600);
  EXPECT_EQ(kept, window);
  EXPECT_TRUE(pool->is_spent());
}

TEST_F(SeveralStreams, AreNotHeldUpByOneThatHasStopped) {
  attach({a, b, c});
  stopped = a;
  ask(a, 0, 1600);
  run({b, c}, 0, 1600);
  EXPECT_EQ(answered(b) + answered(c), 3200U);
  EXPECT_EQ(drawn(), 1600U);
}

TEST_F(SeveralStreams, GetEqualTimeThoughOnesSamplesCostMore) {
  attach({a, b, c}, false);
  a_sample_ns *= 5;
  run({a, b}, 0, 1600);  // The third must not make up for this later.
  for (const StreamId stream : {a, b, c}) ask(stream, 1600, 20'000);
  for (int job = 0; job < 1100; ++job) fill(0);
  EXPECT_NEAR(answered(a) - 1600, 800, 40);
  EXPECT_NEAR(answered(b) - 1600, 4000, 200);
  EXPECT_NEAR(answered(c), 4000, 200);
}

TEST_F(SeveralStreams, GetJobsOfATenthOfASecondAtMost) {
  attach({a, b}, false);
  a_sample_ns = 30'000'000;
  run({a}, 0, 16);
  ask(a, 16, 100);
  ASSERT_EQ(jobs.size(), 4U);
  for (const auto& [renderer, job] : jobs) EXPECT_EQ(job.samples.size(), 3U);
}

TEST_F(SeveralStreams, NeverWaitForACostlyOnesJob) {
  attach({a, b}, false);
  a_sample_ns = 5'000'000'000;
  run({b}, 0, 16);
  ask(a, 0, 1000);
  const auto is_cheap = [](const auto& given) { return given.second.stream == b; };
  for (std::size_t round = 1; round <= 5; ++round) {
    ASSERT_EQ(jobs.size(), 1U) << "it holds one of the two renderers, with one job";
    const RendererId held = jobs[0].first;
    ask(b, 16 * round, 16);
    while (std::ranges::any_of(jobs, is_cheap)) {
      const auto given = std::ranges::find_if(jobs, is_cheap);
      EXPECT_NE(given->first, held);
      fill(given - jobs.begin());
    }
    EXPECT_EQ(answered(b), 16 * (round + 1));
    fill(0);
  }
  scheduler.remove_stream(b);
  scheduler.dispatch();
  EXPECT_EQ(jobs.size(), 4U) << "alone, it gets every renderer";
}

TEST_F(SeveralStreams, GetTheirSuspectsDrawnWhileAnotherKeepsTheRenderersBusy) {
  attach({a, b}, false);
  ask(a, 0, 16);
  ask(b, 0, 20'000);
  crash(1, "crashed");
  for (int job = 0; job < 100; ++job) fill(0);
  EXPECT_EQ(answered(a), 16U);
}

TEST_F(SeveralStreams, GetEachOfTheirOwnSamplesOnceWhateverHappens) {
  demo::Random random(11);
  pool = std::make_shared<SamplePool>(100, RingShape{3, 32 * sample_bytes}, window);
  std::vector<StreamId> streams = {a, b, c};
  attach({a, b, c});
  std::map<StreamId, std::uint64_t> rows;
  std::set<std::pair<StreamId, Ticket>> cancelled;
  for (int step = 0; step < 20'000; ++step) {
    StreamId& stream = streams[random.below(streams.size())];
    if (jobs.empty() || random.chance(0.05)) {
      const std::size_t count = 1 + random.below(20);
      if (random.chance(0.2)) rows[stream] = rows[streams[0]];
      ask(stream, std::exchange(rows[stream], rows[stream] + count) % 200, count);
    } else if (random.chance(0.01) && asked[stream].size() > 9) {
      scheduler.cancel(stream, {asked[stream].size() - 9, 5});
      for (Ticket i = 0; i < 5; ++i) cancelled.emplace(stream, asked[stream].size() - 9 + i);
    } else if (random.chance(0.003)) {
      scheduler.remove_stream(stream);
      attach({stream = 1000 + step});
    } else if (random.chance(0.03)) {
      crash(jobs[random.below(jobs.size())].first,
            random.chance(0.5) ? std::optional<std::string>("crashed") : std::nullopt);
    } else {
      const std::size_t most = 1 + random.below(10);
      fill(random.below(jobs.size()), most);
    }
  }
  scheduler.dispatch();
  fill_all();
  for (const auto& [stream, counts] : answers) {
    for (Ticket ticket = 0; ticket < counts.size(); ++ticket) {
      const bool wanted = std::ranges::count(streams, stream) > 0 && !cancelled.contains({stream, ticket});
      ASSERT_TRUE(counts[ticket] == 1 || (counts[ticket] == 0 && !wanted)) << stream << " " << ticket;
    }
  }
  EXPECT_GT(scheduler.work().reused, 1000U);
}

}  // namespace
}  // namespace rasterfeed::test
