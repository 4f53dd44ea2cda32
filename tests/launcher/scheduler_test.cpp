#include "launcher/schedule/scheduler.h"

#include "demo/random.h"
#include "launcher/supervise/plan.h"
#include "tests/support/sandbox.h"

namespace rasterfeed::test {
namespace {

constexpr StreamId stream = 100;

class Scheduling : public ::testing::Test {
 protected:
  struct Given {
    RendererId renderer;
    message::Job job;
  };

  void ask(Ticket first, std::size_t count, StreamId from = stream) {
    message::Request request{first, {}};
    for (Ticket ticket = first; ticket < first + count; ++ticket) request.samples.push_back({ticket});
    scheduler.request(from, request);
    scheduler.dispatch();
  }

  /// Answers a job under way with its first `count` samples.
  void fill(std::size_t index, std::size_t count = SIZE_MAX) {
    const Given given = jobs.at(index);
    jobs.erase(jobs.begin() + static_cast<std::ptrdiff_t>(index));
    const auto size = static_cast<std::uint32_t>(given.job.samples.size());
    scheduler.filled(given.renderer, {given.job.stream, given.job.first, given.job.slot, size,
                                      static_cast<std::uint32_t>(std::min<std::size_t>(count, size)), 64});
    scheduler.dispatch();
  }

  void crash(RendererId id, RendererId newest) {
    std::erase_if(jobs, [id](const Given& given) { return given.renderer == id; });
    scheduler.remove_renderer(id, "was killed", newest);
    scheduler.add_renderer(newest + 1, 2, 4);
    scheduler.dispatch();
  }

  std::vector<Given> jobs;
  std::vector<message::Filled> filled;
  std::vector<message::Failed> failed;
  Scheduler scheduler{[this](std::uint64_t peer, const Message& message) {
    if (const auto* job = std::get_if<message::Job>(&message)) jobs.push_back({peer, *job});
    if (const auto* slot = std::get_if<message::Filled>(&message)) filled.push_back(*slot);
    if (const auto* failure = std::get_if<message::Failed>(&message)) failed.push_back(*failure);
  }};
};

TEST_F(Scheduling, SpreadsAFirstBatchOverEveryRenderer) {
  scheduler.add_stream(stream, {8, 4096});
  for (const RendererId id : {1, 2, 3}) scheduler.add_renderer(id, 2, 32);
  ask(0, 12);
  ASSERT_EQ(jobs.size(), 3U);
  for (std::size_t i = 0; i < 3; ++i) {
    EXPECT_EQ(jobs[i].renderer, 1 + i);
    EXPECT_EQ(jobs[i].job.samples, (std::vector<SampleRef>{{4 * i}, {4 * i + 1}, {4 * i + 2}, {4 * i + 3}}));
  }
}

TEST_F(Scheduling, CutsEachShareOfALoneBatchIfTheKindOfRendererAsks) {
  scheduler.add_stream(stream, {8, 4096});
  for (const RendererId id : {1, 2}) scheduler.add_renderer(id, 2, 32, 3);
  ask(0, 24);
  ASSERT_EQ(jobs.size(), 4U);
  for (const Given& given : jobs) EXPECT_EQ(given.job.samples.size(), 4U);
}

TEST_F(Scheduling, HoldsRenderersBackForASlowTrainerButServesAnother) {
  scheduler.add_stream(stream, {1, 4096});
  scheduler.add_stream(stream + 1, {1, 4096});
  scheduler.add_renderer(1, 2, 4);
  ask(0, 100);
  fill(0);
  EXPECT_TRUE(jobs.empty());
  ask(0, 100, stream + 1);
  scheduler.release(stream, 0);
  scheduler.dispatch();
  ASSERT_EQ(jobs.size(), 2U);
  EXPECT_EQ(jobs[0].job.stream, stream + 1);
  EXPECT_EQ(jobs[1].job.first, 4U);
}

TEST_F(Scheduling, HandsOutWhatDidNotFitFirstAndSkipsWhatWasCancelled) {
  scheduler.add_stream(stream, {4, 4096});
  scheduler.add_renderer(1, 1, 4);
  ask(0, 12);
  scheduler.cancel(stream, {4, 6});
  fill(0, 1);
  EXPECT_EQ(jobs.at(0).job.samples, (std::vector<SampleRef>{{1}, {2}, {3}}));
  fill(0);
  EXPECT_EQ(jobs.at(0).job.samples, (std::vector<SampleRef>{{10}, {11}}));
}

TEST_F(Scheduling, FailsOnlyTheSampleThatEndsThreeRenderers) {
  scheduler.add_stream(stream, {16, 4096});
  scheduler.add_renderer(1, 2, 4);
  ask(0, 8);
  RendererId newest = 1;
  while (!jobs.empty()) {
    const message::Job& job = jobs[0].job;
    if (job.first <= 2 && 2 < job.first + job.samples.size()) {
      crash(newest, newest);
      ASSERT_LE(++newest, 4U);
    } else {
      fill(0);
    }
  }
  ASSERT_EQ(failed.size(), 1U);
  EXPECT_EQ(failed[0].ticket, 2U);
  EXPECT_TRUE(contains(failed[0].text, "3 renderers in a row; the last was killed"));
  EXPECT_EQ(filled.size(), 7U);
}

TEST_F(Scheduling, DropsAnswersForATrainerThatHasGone) {
  scheduler.add_stream(stream, {2, 4096});
  scheduler.add_renderer(1, 1, 4);
  ask(0, 8);
  scheduler.remove_stream(stream);
  fill(0);
  EXPECT_TRUE(filled.empty() && jobs.empty() && !scheduler.oldest_job(1));
}

TEST_F(Scheduling, LeavesARetiredRendererItsSlotsAndGivesItNothingNew) {
  scheduler.add_stream(stream, {2, 4096});
  scheduler.add_renderer(1, 2, 4);
  ask(0, 4);
  scheduler.retire_renderer(1);
  ask(4, 8);
  EXPECT_EQ(jobs.size(), 1U);
  scheduler.add_renderer(2, 2, 4);
  scheduler.dispatch();
  ASSERT_EQ(jobs.size(), 2U);
  EXPECT_NE(jobs[1].job.slot, jobs[0].job.slot);
  EXPECT_EQ(scheduler.streams_served_by(1), std::set{stream});
}

TEST_F(Scheduling, ShowsAJobThatHangsWhileLaterOnesAreAnswered) {
  scheduler.add_stream(stream, {4, 4096});
  scheduler.add_renderer(1, 2, 4);
  ask(0, 16);
  const JobId first = scheduler.oldest_job(1).value();
  fill(1);
  EXPECT_EQ(scheduler.oldest_job(1), first);
  fill(0);
  EXPECT_GT(scheduler.oldest_job(1).value(), first);
}

TEST_F(Scheduling, RefusesBreachesOfTheProtocol) {
  scheduler.add_stream(stream, {2, 4096});
  scheduler.add_renderer(1, 1, 4);
  ask(0, 4);
  EXPECT_TRUE(refuses([this] { ask(3, 1); }, "asked for before", ErrorKind::system));
  EXPECT_TRUE(refuses([this] { scheduler.release(stream, 0); }, "did not hold", ErrorKind::system));
  EXPECT_TRUE(refuses([this] { scheduler.release(stream, 9); }, "did not hold", ErrorKind::system));
  EXPECT_TRUE(refuses([this] { scheduler.filled(1, {stream, 0, 0, 5, 5}); }, "did not have", ErrorKind::system));
  fill(0);
  EXPECT_EQ(filled.at(0).count, 4U);
}

TEST_F(Scheduling, AnswersEachTicketOnceAndSharesNoSlotWhateverHappens) {
  constexpr std::size_t tickets = 3000;
  demo::Random random(7);
  scheduler.add_stream(stream, {5, 4096});
  RendererId newest = 0;
  while (newest < 3) scheduler.add_renderer(++newest, 2, 4);
  ask(0, tickets);
  std::vector<int> answers(tickets);
  while (!jobs.empty() || !filled.empty()) {
    std::array<int, 5> owners{};
    for (const Given& given : jobs) ASSERT_EQ(++owners.at(given.job.slot), 1);
    for (const message::Filled& slot : filled) ASSERT_EQ(++owners.at(slot.slot), 1);
    if (!filled.empty() && (jobs.empty() || random.chance(0.5))) {
      const message::Filled slot = filled.back();
      filled.pop_back();
      for (Ticket ticket = slot.first; ticket < slot.first + slot.count; ++ticket) ++answers.at(ticket);
      scheduler.release(stream, slot.slot);
      scheduler.dispatch();
    } else if (random.chance(0.05)) {
      crash(jobs[random.below(jobs.size())].renderer, newest++);
    } else {
      const std::size_t count = 1 + random.below(6);
      fill(random.below(jobs.size()), count);
    }
  }
  for (const message::Failed& failure : failed) ++answers.at(failure.ticket);
  EXPECT_EQ(answers, std::vector<int>(tickets, 1));
}

TEST(Plan, AutoTakesGlOnNamedGpusAndCudaForATrainerOnAGpu) {
  const auto choice = [](const LaunchOptions& options) { return describe(plan_renderers(options)); };
  EXPECT_EQ(choice({.cores = 2}), "2 cpu renderers");
  EXPECT_EQ(choice({.cores = 200}), "32 cpu renderers");
  EXPECT_EQ(choice({.cores = 5, .trainer_gpu = 1}), "5 cuda renderers");
  EXPECT_EQ(choice({.renderers = {.workers = 3}, .cores = 4, .trainer_gpu = 0}), "3 cuda renderers");
  EXPECT_EQ(choice({.renderers = {Renderer::gl}, .cores = 5, .trainer_gpu = 1}), "1 gl renderer of 5 threads on GPU 1");
  EXPECT_EQ(choice({.renderers = {.gpus = {2, 3}}, .cores = 16, .trainer_gpu = 0}),
            "2 gl renderers of 8 threads on GPU 2, 3");
}

}  // namespace
}  // namespace rasterfeed::test
