#include <sys/mman.h>

#include "common/cuda/cuda.h"
#include "consumer/dataset/open_source.h"
#include "consumer/feed/feed.h"
#include "tests/support/streams.h"

namespace rasterfeed::test {
namespace {

/// The driver refuses to pin memory that it cannot write.
class WithPinningRefused : public Assembler {
 public:
  explicit WithPinningRefused(std::unique_ptr<Assembler> real) : real_(std::move(real)) {}

  void pin(Rings& rings) override {
    const std::span<std::byte> slots = rings.host->all_slots();
    ::mprotect(slots.data(), slots.size(), PROT_NONE);
    real_->pin(rings);
    ::mprotect(slots.data(), slots.size(), PROT_READ | PROT_WRITE);
    EXPECT_FALSE(rings.pinning);
  }

  int drain_threads() const override { return real_->drain_threads(); }
  std::size_t depth(std::size_t batch_size, std::size_t samples) const override {
    return real_->depth(batch_size, samples);
  }
  void reserve(PendingBatch& pending) override { real_->reserve(pending); }
  void drain(const Rings& rings, const message::Filled& filled, std::span<const Piece> pieces) override {
    real_->drain(rings, filled, pieces);
  }
  void finish(PendingBatch& pending) override { real_->finish(pending); }

 private:
  std::unique_ptr<Assembler> real_;
};

using Pinning = Sandbox;

TEST_F(Pinning, ThatIsRefusedIsAWarningAndChangesNoByte) {
  if (!cuda::uuid_of(0)) GTEST_SKIP() << "CUDA finds no GPU";
  const Source source = write_small_town(data);
  const Batch wanted = whole_batch(Dataset::ego(source));
  const LoaderOptions options{.device = Device::parse("cuda:0"), .image_dtype = DType::uint8};
  const BatchFormat format(source.config, true, options);
  const StreamSpec spec = stream_spec({OpenSource(source, std::nullopt).spec});

  ::testing::internal::CaptureStderr();
  Feed feed({{}, make_launch_options({Renderer::cpu, 2}, 0), spec},
            std::make_unique<WithPinningRefused>(make_cuda_assembler(format, spec.slot(), options, {})),
            StoreWatch({}));
  const auto pending = std::make_shared<PendingBatch>();
  pending->format = &format;
  for (std::uint64_t row = 0; row < small_town_frames; ++row) pending->samples.push_back({.row = row, .ego = 1});
  pending->batch = format.make_batch(small_town_frames);
  feed.submit(pending);
  feed.wait(pending, {});
  EXPECT_TRUE(contains(::testing::internal::GetCapturedStderr(), "would not pin the ring"));

  const Batch got = feed.finish(*pending);
  std::vector<std::uint8_t> image(got["image"].bytes());
  cuda::check(cudaMemcpy(image.data(), got["image"].data, image.size(), cudaMemcpyDeviceToHost), "download");
  EXPECT_TRUE(image == values_of<std::uint8_t>(wanted["image"]));
}

}  // namespace
}  // namespace rasterfeed::test
