#include <unistd.h>

#include <chrono>
#include <cmath>
#include <utility>

#include "cli/loader_flags.h"
#include "cli/preview.h"
#include "common/base/fail.h"
#include "demo/town.h"

namespace rasterfeed::cli {
namespace {

/// This file marks a folder as the demo's. It also holds the demo's own config, so the user may edit config.yaml.
constexpr const char* town_mark = ".rasterfeed-demo";

/// A linear model that needs no framework. It predicts the subject's future path from its past boxes in the image.
class Trainer {
 public:
  explicit Trainer(const Config& config)
      : config_(config), weights_(2 * config.future_num_frames, std::vector<double>(2 * config.history_num_frames)) {}

  /// Takes one training step for each sample. Returns the mean error before those steps, in metres.
  double learn(const Batch& batch) {
    constexpr double rate = 0.0003;
    const std::size_t outputs = weights_.size();
    double error_sum = 0;
    double count = 0;
    for (std::int64_t row = 0; row < batch.size; ++row) {
      const auto features =
          motion_in(static_cast<const std::uint8_t*>(batch["image"].data) + row * batch["image"].strides[0]);
      const float* target = static_cast<const float*>(batch["target_positions"].data) + row * outputs;
      const float* available = static_cast<const float*>(batch["target_availabilities"].data) + row * outputs / 2;
      double energy = 1;
      for (const double feature : features) energy += feature * feature;
      for (std::size_t step = 0; step < outputs / 2; ++step) {
        if (available[step] == 0) continue;
        std::array<double, 2> miss = {target[2 * step], target[2 * step + 1]};
        for (const int axis : {0, 1}) {
          std::vector<double>& weights = weights_[2 * step + axis];
          for (std::size_t i = 0; i < features.size(); ++i) miss[axis] -= weights[i] * features[i];
          for (std::size_t i = 0; i < features.size(); ++i) weights[i] += rate * miss[axis] * features[i] / energy;
        }
        error_sum += std::hypot(miss[0], miss[1]);
        ++count;
      }
    }
    return error_sum / std::max(count, 1.0);
  }

 private:
  /// How far each past box of the subject lies from the present one, in pixels.
  std::vector<double> motion_in(const std::uint8_t* image) const {
    constexpr int reach_x = 40;
    constexpr int reach_y = 12;
    const auto [width, height] = config_.raster_size;
    const auto centre_x = static_cast<int>(config_.ego_center[0] * width);
    const auto centre_y = static_cast<int>(config_.ego_center[1] * height);
    std::vector<double> features;
    for (int step = 1; step <= config_.history_num_frames; ++step) {
      const std::uint8_t* plane = image + (config_.history_num_frames + 1 + step) * width * height;
      std::array<int, 3> sums = {0, 0, 1};
      for (int y = -reach_y; y <= reach_y; ++y) {
        for (int x = -reach_x; x <= reach_y; ++x) {
          const int value = plane[(centre_y + y) * width + centre_x + x];
          sums = {sums[0] + value * x, sums[1] + value * y, sums[2] + value};
        }
      }
      features.insert(features.end(), {1.0 * sums[0] / sums[2], 1.0 * sums[1] / sums[2]});
    }
    return features;
  }

  Config config_;
  std::vector<std::vector<double>> weights_;
};

bool is_taken(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

/// Adds the parts of the town that the folder lacks. The user may have edited the others, so they stay as they are.
void make_town(const fs::path& folder) {
  make_folders(folder);
  if (!fs::is_empty(folder) && !fs::exists(folder / town_mark)) {
    fail_input("{}: this folder holds other files, and no town; name a new one with --out", folder.string());
  }
  if (!fs::exists(folder / town_mark)) write_file(folder / town_mark, "");
  const RemovedAtEnd fresh{folder / fmt::format("{}.{}.unfinished", town_mark, ::getpid())};
  make_folders(fresh.folder);
  demo::write_town(fresh.folder);
  fs::copy_file(fresh.folder / "config.yaml", fresh.folder / town_mark);
  fs::rename(fresh.folder / town_mark, folder / town_mark);
  std::string kept;
  for (const char* part : {"config.yaml", "meta.json", "semantic_map/semantic_map.pb", "scenes/town.zarr"}) {
    if (is_taken(folder / part)) {
      kept += fmt::format("{}{}", kept.empty() ? "; kept as they were: " : ", ", part);
      continue;
    }
    make_folders((folder / part).parent_path());
    fs::rename(fresh.folder / part, folder / part);
  }
  fmt::print("{}: a generated town, in Lyft's formats{}\n", one_line(folder.string()), kept);
}

void run_demo(LoaderOptions options, const fs::path& folder, int steps) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  make_town(folder);
  const Input input{.config = folder / town_mark, .data = folder, .source = "scenes/town.zarr"};
  if (!is_taken(folder / "preview.png")) run_preview(input, options, {}, 8, folder / "preview.png");

  options.batch_size = 64;
  options.shuffle = true;
  options.shard = {ShardMode::replicated};
  options.image_dtype = DType::uint8;
  Loader loader(open_samples(input), std::move(options));
  Trainer trainer(load_config(input.config));
  const int report_every = std::max(steps / 10, 1);
  auto since = std::chrono::steady_clock::now();
  double error = 0;
  std::int64_t samples = 0;
  for (int step = 0; step < steps;) {
    for (const Batch& batch : loader) {
      stop_if_interrupted();
      error += trainer.learn(batch);
      samples += batch.size;
      if (++step % report_every == 0) {
        const auto now = std::chrono::steady_clock::now();
        const std::chrono::duration<double> elapsed = now - std::exchange(since, now);
        fmt::print("step {:4}  error {:5.2f} m  {:6.0f} samples/s\n", step, std::exchange(error, 0) / report_every,
                   static_cast<double>(std::exchange(samples, 0)) / elapsed.count());
      }
      if (step == steps) break;
    }
  }
}

}  // namespace

void add_demo(Command program) {
  static struct {
    LoaderOptions loader;
    fs::path out;
    int steps = 200;
  } v;
  const Command command = program.add("demo", "Generate a town in Lyft's formats, and train a small model on it");
  command.path("--out", v.out, "DIR", "Where to write the town (default: rasterfeed-demo)");
  command.number("--steps", v.steps, 0, 1e9, "How many batches to train on (default: 200)");
  add_drawing_flags(command, v.loader);
  command.on_run([] { run_demo(v.loader, v.out.empty() ? "rasterfeed-demo" : v.out, v.steps); });
}

}  // namespace rasterfeed::cli
