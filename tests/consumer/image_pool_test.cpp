#include "consumer/assemble/host/image_pool.h"

#include "tests/support/sandbox.h"

namespace rasterfeed::test {
namespace {

// No test touches the blocks, so they take no memory.
constexpr std::size_t large = 300 << 20;
constexpr std::size_t gibibyte = 1 << 30;

TEST(ImagePool, UsesABlockAgainWhileAnEpochRuns) {
  const auto pool = std::make_shared<ImagePool>();
  const auto epoch = pool->keep_spares();
  const void* first = pool->take(large).get();
  EXPECT_EQ(pool->spare_bytes(), large);
  EXPECT_EQ(pool->take(large).get(), first);
}

TEST(ImagePool, LetsABlockGrowWithItsBatches) {
  const auto pool = std::make_shared<ImagePool>();
  const auto epoch = pool->keep_spares();
  for (std::size_t samples = 20; samples <= 40; ++samples) pool->take(samples << 20);
  EXPECT_LE(pool->spare_bytes(), std::size_t{52} << 20);
}

TEST(ImagePool, GivesMemoryBackWhenTheLastEpochEnds) {
  const auto pool = std::make_shared<ImagePool>();
  auto training = pool->keep_spares();
  auto validation = pool->keep_spares();
  auto kept_by_the_user = pool->take(large);
  pool->take(large);
  validation.reset();
  EXPECT_EQ(pool->spare_bytes(), large);
  training.reset();
  EXPECT_EQ(pool->spare_bytes(), 0);
  kept_by_the_user.reset();
  EXPECT_EQ(pool->spare_bytes(), 0);
}

TEST(ImagePool, KeepsASingleSamplesBlockBetweenEpochs) {
  const auto pool = std::make_shared<ImagePool>();
  pool->take(5 << 20);
  EXPECT_EQ(pool->spare_bytes(), 5 << 20);
}

TEST(ImagePool, MayDieBeforeItsBlocksAndTokens) {
  auto pool = std::make_shared<ImagePool>();
  const auto epoch = pool->keep_spares();
  const auto block = std::static_pointer_cast<int>(pool->take(4096));
  *block = 7;
  pool.reset();
  EXPECT_EQ(*block, 7);
}

TEST(ImagePool, RefusesBatchesThatCannotLieInMemoryTogether) {
  ImagePool pool;
  const auto job_limit = [] { return MemoryLimit{100 * gibibyte, true}; };
  pool.require_room(40 * gibibyte, 2, job_limit);
  EXPECT_TRUE(refuses([&] { pool.require_room(40 * gibibyte, 3, job_limit); },
                      "40960 MiB, and 3 batches lie in memory at once, but this job's cgroup allows 102400 MiB"));
  EXPECT_TRUE(refuses([&] { pool.require_room(100 * gibibyte, 1, job_limit); }, "this process uses"));
  EXPECT_TRUE(refuses([] { ImagePool().require_room(memory_limit().bytes / 2, 3); }, "lower the batch size"));
}

class MemoryLimits : public Sandbox {
 protected:
  void lay_out(const fs::path& file, std::string_view text) const {
    make_folders((folder / file).parent_path());
    write_file(folder / file, text);
  }
};

TEST_F(MemoryLimits, AreTheTightestAboveTheOwnGroupOfV2) {
  lay_out("proc/self/cgroup", "0::/slurm/job:1/step\n");
  lay_out("sys/fs/cgroup/slurm/job:1/step/memory.max", "max\n");
  EXPECT_FALSE(memory_limit(folder).is_cgroups);
  lay_out("sys/fs/cgroup/slurm/job:1/memory.max", "3000000\n");
  lay_out("sys/fs/cgroup/slurm/memory.max", "4000000\n");
  EXPECT_EQ(memory_limit(folder).bytes, 3000000);
}

TEST_F(MemoryLimits, AreFoundInAContainerOfV1) {
  lay_out("proc/self/cgroup", "5:cpuacct,cpu:/docker/a\n4:memory:/docker/a\n0::/\n");
  lay_out("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_FALSE(memory_limit(folder).is_cgroups);
  lay_out("sys/fs/cgroup/memory/memory.limit_in_bytes", "2000000\n");
  EXPECT_EQ(memory_limit(folder).bytes, 2000000);
}

}  // namespace
}  // namespace rasterfeed::test
