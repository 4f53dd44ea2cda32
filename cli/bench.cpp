#include <chrono>

#include "cli/commands.h"
#include "cli/gpu.h"
#include "common/fail.h"

namespace rasterfeed::cli {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

}  // namespace

void run_bench(const Input& input, LoaderOptions options, double seconds, bool json) {
  const Clock::time_point launch = Clock::now();
  const Device device = options.device;
  const std::int64_t batch_size = options.batch_size;
  options.shuffle = true;
  Loader loader(open_samples(input), std::move(options));
  Epoch epoch = loader.epoch();
  const auto take_batch = [&] {
    stop_if_interrupted();
    std::optional<Batch> batch;
    while (!(batch = epoch.next())) epoch = loader.epoch();
    return batch->size;
  };
  take_batch();
  synchronise(device);
  const double first_batch = seconds_since(launch);

  // Until the pools have grown and nothing is left that was drawn during start-up.
  const Clock::time_point warm_up = Clock::now();
  for (int batches = 0; batches < 4 || seconds_since(warm_up) < std::min(seconds / 2, 1.0); ++batches) take_batch();
  synchronise(device);

  const Clock::time_point start = Clock::now();
  std::int64_t samples = 0;
  while (seconds_since(start) < seconds) samples += take_batch();
  synchronise(device);
  const double elapsed = seconds_since(start);
  const double rate = static_cast<double>(samples) / elapsed;
  if (json) {
    fmt::print(R"({{"samples_per_second": {:.1f}, "samples": {}, "seconds": {:.3f}, "batch_size": {}, )"
               R"("first_batch_seconds": {:.3f}}})"
               "\n",
               rate, samples, elapsed, batch_size, first_batch);
  } else {
    fmt::print("{:.0f} samples/s ({} samples in {:.1f} s, batches of {}); the first batch took {:.2f} s\n", rate,
               samples, elapsed, batch_size, first_batch);
  }
}

}  // namespace rasterfeed::cli
