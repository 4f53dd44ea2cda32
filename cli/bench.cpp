#include <chrono>
#include <nlohmann/json.hpp>

#include "cli/gpu.h"
#include "cli/input.h"
#include "cli/loader_flags.h"
#include "common/base/fail.h"
#include "common/base/limits.h"

namespace rasterfeed::cli {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

void run_bench(const Input& input, LoaderOptions options, double seconds, bool json) {
  const Clock::time_point launch = Clock::now();
  const Device device = options.device;
  const std::int64_t batch_size = options.batch_size;
  options.shuffle = true;
  options.shard = {ShardMode::replicated};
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

  // Warm up until the memory pools have grown and the batches prefetched during start-up are used up.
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
    const nlohmann::ordered_json result = {{"samples_per_second", rate},
                                           {"samples", samples},
                                           {"seconds", elapsed},
                                           {"batch_size", batch_size},
                                           {"first_batch_seconds", first_batch}};
    fmt::print("{}\n", result.dump());
  } else {
    fmt::print("{:.0f} samples/s ({} samples in {:.1f} s, batches of {}); the first batch took {:.2f} s\n", rate,
               samples, elapsed, batch_size, first_batch);
  }
}

}  // namespace

void add_bench(Command program) {
  static struct {
    Input input;
    LoaderOptions loader{.batch_size = 64, .image_dtype = DType::uint8};
    double seconds = 10;
    bool json = false;
  } v;
  const Command command = program.add("bench", "Measure how fast shuffled batches reach a trainer");
  command.number("--batch-size", v.loader.batch_size, 1, limits::batch_size,
                 "The number of samples in a batch (default: 64)");
  command.choice("--dtype", v.loader.image_dtype,
                 {{"uint8", DType::uint8},
                  {"float16", DType::float16},
                  {"bfloat16", DType::bfloat16},
                  {"float32", DType::float32}},
                 "The image's type (default: uint8)");
  command.number("--shuffle-window", v.loader.shuffle_window, 1, 1e9,
                 "Mix only this many scenes at a time, for a store larger than memory");
  command.toggle("--channels-last", v.loader.channels_last, "Keep each pixel's channels together in memory");
  command.number("--seconds", v.seconds, 0.01, 1e6, "How long to measure, after start-up (default: 10)");
  command.toggle("--json", v.json, "Print the result as JSON");
  add_random_flags(command, v.loader);
  add_device_flags(command, v.loader);
  add_input_flags(command, v.input);
  add_drawing_flags(command, v.loader);
  command.on_run([] { run_bench(v.input, v.loader, v.seconds, v.json); });
}

}  // namespace rasterfeed::cli
