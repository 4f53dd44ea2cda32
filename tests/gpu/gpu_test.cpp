// Everything that needs an NVIDIA GPU. The CPU's results are the reference: the other tests vouch for them.
#include <cuda_runtime.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "common/cuda/cuda.h"
#include "consumer/assemble/batch_format.h"
#include "consumer/assemble/cuda/expand.h"
#include "consumer/assemble/host/expand.h"
#include "tests/support/gpu.h"
#include "tests/support/streams.h"
#ifdef RASTERFEED_HAS_GL
#include "producer/gl/cuda_link.h"
#include "tests/support/gl_canvas.h"
#endif

namespace rasterfeed::test {
namespace {

/// Random samples on the GPU, cut into runs that lie in the slot in reverse order.
struct RandomRuns {
  RandomRuns(ImageShape shape, std::size_t samples, Random& random)
      : layout(SlotLayout::of(1024, shape.channels, shape.height, shape.width)),
        slot(random_slot(shape, layout, samples, random)),
        copy(upload(slot.data(), slot.size())) {
    for (std::size_t end = samples; end > 0;) {
      const std::size_t first = end - std::min(end, 1 + random.below(2));
      if (launches.empty() || launches.back().count == cuda::Runs::capacity) {
        launches.push_back({.record_bytes = std::uint32_t(layout.record_bytes),
                            .directory_bytes = std::uint32_t(layout.directory_bytes)});
      }
      cuda::Runs& runs = launches.back();
      runs.runs[runs.count++] = {static_cast<const std::byte*>(copy.get()), std::uint32_t(layout.record_at(first)),
                                 std::uint32_t(layout.directory_at(samples, first)),
                                 std::uint32_t(sample_of_row.size())};
      for (std::size_t sample = first; sample < end; ++sample) sample_of_row.push_back(sample);
      runs.end_row = sample_of_row.size();
      end = first;
    }
  }

  SlotLayout layout;
  std::vector<std::byte> slot;
  cuda::Memory copy;
  std::vector<cuda::Runs> launches;
  std::vector<std::size_t> sample_of_row;
};

void expect_expansion_as_on_host(ImageShape shape, std::size_t samples) {
  constexpr std::size_t guard = 256;
  Random random(shape.values());
  const RandomRuns input(shape, samples, random);
  for (const DType dtype : image_dtypes) {
    for (const bool channels_last : {false, true}) {
      const Expansion expansion{shape, channels_last, size_of(dtype), value_table(dtype)};
      const std::size_t sample_bytes = shape.values() * size_of(dtype);
      Bytes wanted(guard + samples * sample_bytes + guard, 0xa5);
      const cuda::Memory target = upload(wanted.data(), wanted.size());
      const cuda::Memory table = upload(expansion.values.data(), sizeof expansion.values);
      for (std::size_t row = 0; row < samples; ++row) {
        const std::byte* directory = &input.slot[input.layout.directory_at(samples, input.sample_of_row[row])];
        expand_on_host(expansion, input.slot.data(), reinterpret_cast<const BlockEntry*>(directory),
                       &wanted[guard + row * sample_bytes]);
      }
      const cuda::ImageTarget image{static_cast<std::byte*>(target.get()) + guard,
                                    static_cast<const std::uint32_t*>(table.get()),
                                    shape.channels,
                                    shape.height,
                                    shape.width,
                                    static_cast<int>(size_of(dtype)),
                                    channels_last};
      for (const cuda::Runs& runs : input.launches) ASSERT_EQ(cuda::expand_images(runs, image, nullptr), cudaSuccess);
      EXPECT_TRUE(download(target.get(), wanted.size()) == wanted)
          << shape.channels << " x " << shape.height << " x " << shape.width << ", dtype " << int(dtype)
          << ", channels last " << channels_last;
    }
  }
}

// A sample of the first shape has a quarter of a million random bytes, so every value occurs.
TEST_F(Gpu, KernelsExpandEveryByteValueAsTheHostDoes) { expect_expansion_as_on_host({25, 224, 224}, 3); }

TEST_F(Gpu, KernelsExpandOddSizes) {
  for (const ImageShape shape : {ImageShape{1, 1, 1}, {3, 7, 9}, {5, 33, 31}, {7, 50, 72}, {4, 65, 100}, {2, 3, 260}}) {
    expect_expansion_as_on_host(shape, 5);
  }
}

TEST_F(Gpu, KernelsExpandManyChannels) {
  for (const ImageShape shape : {ImageShape{300, 40, 48}, {300, 19, 37}, {1024, 9, 40}}) {
    expect_expansion_as_on_host(shape, 2);
  }
}

TEST_F(Gpu, KernelsExpandMoreRunsThanOneLaunchHolds) { expect_expansion_as_on_host({3, 20, 24}, 300); }

TEST_F(Gpu, KernelsScatterEachFieldToItsRows) {
  constexpr std::size_t samples = 200;
  Random random(1);
  const RandomRuns input({1, 8, 8}, samples, random);
  std::vector<cuda::FieldTarget> targets;
  std::vector<cuda::Memory> arrays;
  // More fields than one launch takes, and most of them no whole number of words.
  for (std::uint32_t i = 0; i < 70; ++i) {
    const std::uint32_t bytes = i == 0 ? 800 : i;
    arrays.push_back(cuda::allocate(samples * bytes));
    targets.push_back({arrays.back().get(), 12 * i, bytes});
  }
  for (const cuda::Runs& runs : input.launches) ASSERT_EQ(cuda::scatter_fields(runs, targets, nullptr), cudaSuccess);
  for (const cuda::FieldTarget& field : targets) {
    Bytes wanted;
    for (const std::size_t sample : input.sample_of_row) {
      const auto* first = reinterpret_cast<const std::uint8_t*>(&input.slot[input.layout.record_at(sample)]);
      wanted.insert(wanted.end(), first + field.offset, first + field.offset + field.bytes);
    }
    EXPECT_TRUE(download(field.data, wanted.size()) == wanted) << "at offset " << field.offset;
  }
}

#ifdef RASTERFEED_HAS_GL
TEST_F(Gpu, ShaderDrawsRandomShapesAsTheCpuDoes) {
  GlCanvas canvas(gl::find_gpu(0).value());
  for (int seed = 0; seed < 300; ++seed) {
    ASSERT_TRUE(canvas.matches(random_pictures(seed, 8), paint_on_cpu)) << "seed " << seed;
  }
}

TEST_F(Gpu, ShaderDrawsShapesThatReachMillionsOfPixelsAway) {
  GlCanvas canvas(gl::find_gpu(0).value());
  for (int seed = 0; seed < 50; ++seed) {
    ASSERT_TRUE(canvas.matches(random_pictures(seed, 4, 2'000'000), paint_on_cpu)) << "seed " << seed;
  }
}

TEST_F(Gpu, ShaderDrawsACrowdedTile) {
  EXPECT_TRUE(GlCanvas(gl::find_gpu(0).value()).matches(std::array{crowded_picture()}, paint_on_cpu));
}
#endif

struct Route {
  const char* name;
  Renderer renderer;
  bool gl_direct;
};

std::ostream& operator<<(std::ostream& out, const Route& route) { return out << route.name; }

class GpuLoader : public Gpu, public ::testing::WithParamInterface<Route> {
 protected:
  GpuLoader() { ::testing::internal::CaptureStderr(); }

  /// A fallback gives the same bytes, so only its warning shows that the route under test was not taken.
  ~GpuLoader() override {
    const std::string said = ::testing::internal::GetCapturedStderr();
    for (const char* fallback : {"this driver cannot", "would not pin", "draws in software"}) {
      EXPECT_EQ(said.find(fallback), std::string::npos) << said;
    }
  }

  LoaderOptions on_gpu(LoaderOptions options) {
    if (!stream) stream = cuda::make_stream();
    options.device = {0};
    options.renderers = {GetParam().renderer, GetParam().renderer == Renderer::gl ? 1 : 3};
    options.gl_direct = GetParam().gl_direct;
    options.hooks.current_stream = [this] { return stream.get(); };
    return options;
  }

  /// The host runs ahead, so memory that is used again too early shows.
  void keep_stream_busy() const {
    const auto pause = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(3)); };
    cuda::check(cudaLaunchHostFunc(stream.get(), pause, nullptr), "pause the stream");
  }

  Stream download_all(const std::vector<Batch>& batches) const {
    cuda::check(cudaStreamSynchronize(stream.get()), "finish the stream");
    Stream all;
    for (const Batch& batch : batches) {
      for (const Array& array : batch.arrays) {
        EXPECT_EQ(array.device.is_cuda(), array.key == "image" || array.dtype == DType::float32) << array.key;
        const bool on_device = array.device.is_cuda() && array.bytes() > 0;
        const Bytes bytes = on_device ? download(array.data, array.bytes()) : values_of<std::uint8_t>(array);
        all[array.key].append(bytes.begin(), bytes.end());
      }
    }
    return all;
  }

  Stream keep_all(const Dataset& dataset, const LoaderOptions& options,
                  const std::function<void(std::size_t)>& after_batch = {}) {
    std::vector<Batch> kept;
    for (const Batch& batch : Loader(dataset, on_gpu(options))) {
      kept.push_back(batch);
      keep_stream_busy();
      if (after_batch) after_batch(kept.size());
    }
    return download_all(kept);
  }

  cuda::Stream stream{nullptr, cudaStreamDestroy};
};

TEST_P(GpuLoader, KeptBatchesEqualTheCpusForEveryKeyAndDtype) {
  const Dataset dataset = Dataset::agents(write_small_town(data));
  for (const DType dtype : image_dtypes) {
    const bool channels_last = dtype == DType::bfloat16 || dtype == DType::uint8;
    const LoaderOptions options{
        .batch_size = 37, .shuffle = true, .image_dtype = dtype, .channels_last = channels_last};
    EXPECT_TRUE(same_stream(keep_all(dataset, options), read_all(Loader(dataset, options).epoch()))) << int(dtype);
  }
}

TEST_P(GpuLoader, DroppedBatchesLastUntilTheStreamHasUsedThem) {
  Source source = write_small_town(data);
  source.config = {};
  const Dataset dataset = Dataset::ego(source);
  const LoaderOptions options{.batch_size = 2, .image_dtype = DType::uint8, .keys = {"image"}};
  const std::string wanted = read_all(Loader(dataset, options).epoch()).at("image");
  const cuda::Memory all = cuda::allocate(wanted.size());
  auto* next = static_cast<std::byte*>(all.get());
  Loader loader(dataset, on_gpu(options));
  for (const Batch& batch : loader) {
    keep_stream_busy();
    const Array& image = batch["image"];
    cuda::check(cudaMemcpyAsync(next, image.data, image.bytes(), cudaMemcpyDeviceToDevice, stream.get()), "copy");
    next += image.bytes();
  }
  cuda::check(cudaStreamSynchronize(stream.get()), "finish the stream");
  EXPECT_TRUE(download(all.get(), wanted.size()) == Bytes(wanted.begin(), wanted.end()));
}

TEST_P(GpuLoader, ABatchOfManySlotsEqualsTheCpus) {
  const std::vector<Dataset> copies(160, Dataset::ego(write_small_town(data)));
  const Dataset dataset = Dataset::concat(copies);
  const LoaderOptions options{.batch_size = 9000, .shuffle = true, .image_dtype = DType::uint8};
  EXPECT_TRUE(same_stream(keep_all(dataset, options), read_all(Loader(dataset, options).epoch())));
}

TEST_P(GpuLoader, KillingRenderersLeavesTheStreamTheSame) {
  const std::vector<Dataset> copies(40, Dataset::ego(write_small_town(data)));
  const Dataset dataset = Dataset::concat(copies);
  const LoaderOptions options{.batch_size = 50, .shuffle = true, .image_dtype = DType::uint8, .prefetch_batches = 4};
  const Stream wanted = read_all(Loader(dataset, options).epoch());
  const auto kill_some = [this](std::size_t batches) {
    if (batches % 15 == 1)
      signal_all(GetParam().renderer == Renderer::gl ? "rasterfeed-gl" : "rasterfeed-cpu", SIGKILL);
    if (batches == 25) signal_all("rasterfeed-launcher", SIGKILL);
  };
  EXPECT_TRUE(same_stream(keep_all(dataset, options, kill_some), wanted));
}

const Route routes[] = {
    {"Cpu", Renderer::cpu, true},
    {"Cuda", Renderer::cuda, true},
#ifdef RASTERFEED_HAS_GL
    {"GlDirect", Renderer::gl, true},
    {"GlToRing", Renderer::gl, false},
#endif
};
INSTANTIATE_TEST_SUITE_P(, GpuLoader, ::testing::ValuesIn(routes), ::testing::PrintToStringParamName());

}  // namespace
}  // namespace rasterfeed::test
