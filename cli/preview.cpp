#include "cli/preview.h"

#include <algorithm>

#include "cli/animation.h"
#include "cli/loader_flags.h"
#include "cli/npy.h"
#include "cli/sheet.h"
#include "common/base/fail.h"

namespace rasterfeed::cli {

namespace {

constexpr int most_previews = 1024;
// The side, in pixels, up to which a small image is enlarged: on a sheet of few samples, and on one of many.
constexpr int large_side = 448;
constexpr int small_side = 224;

/// The ego's samples in the scene, or else those of the track with the most samples.
Dataset follow_through(Input input, std::int64_t scene) {
  // Apply only the minimums that the user set, and apply them at a scenario's present frame too.
  input.selection.min_frame_history = input.selection.min_present_history;
  input.selection.min_frame_future = input.selection.min_present_future;
  input.selection.every_frame = true;
  const Dataset all = open_samples(input);
  std::map<std::int64_t, std::vector<std::int64_t>> tracks;
  for (const std::int64_t index : all.scene_indices(scene)) tracks[all.info(index).track_id].push_back(index);
  if (tracks.empty()) fail_input("scene {} has no sample; name another", scene);
  return all.subset(
      std::ranges::max_element(tracks, {}, [](const auto& track) { return track.second.size(); })->second);
}

/// The mean time between frames. Some zarrs leave their timestamps at 0, and then it is the config's.
double frame_seconds(const Dataset& track, const Config& config) {
  const SampleInfo first = track.info(0);
  const SampleInfo last = track.info(track.size() - 1);
  if (last.timestamp <= first.timestamp) return config.step_time;
  const double seconds = (static_cast<double>(last.timestamp) - static_cast<double>(first.timestamp)) / 1e9;
  return seconds / static_cast<double>(last.frame_index - first.frame_index);
}

void animate_scene(const Input& input, LoaderOptions options, std::int64_t scene, bool layers_apart,
                   const fs::path& out) {
  const Dataset dataset = follow_through(input, scene);
  const Config config = load_config(input.config);
  options.batch_size = 1;
  options.image_dtype = DType::uint8;
  Sheet sheet(config, {.samples = 1, .layers_apart = layers_apart, .side = small_side});
  options.keys = sheet.keys();
  Animation animation(out, dataset.size(), frame_seconds(dataset, config));
  for (const Batch& batch : Loader(dataset, std::move(options))) {
    stop_if_interrupted();
    sheet.add(batch, dataset, std::nullopt);
    animation.add(sheet.finish());
  }
  animation.finish();
  fmt::print("{}: {} frames\n", one_line(out.string()), dataset.size());
}

}  // namespace

void run_preview(const Input& input, LoaderOptions options, const fs::path& indices, int count, const fs::path& out,
                 bool layers_apart) {
  const Dataset dataset = open_samples(input, indices);
  if (!indices.empty() && dataset.size() > most_previews) {
    fail_input("{}: it lists {} samples, and a sheet holds {}; list fewer", indices.string(), dataset.size(),
               most_previews);
  }
  const auto shown = static_cast<int>(indices.empty() ? std::min<std::int64_t>(count, dataset.size()) : dataset.size());
  Sheet sheet(load_config(input.config),
              {.samples = shown, .layers_apart = layers_apart, .side = shown <= 36 ? large_side : small_side});
  options.keys = sheet.keys();
  options.batch_size = 1;
  options.shuffle = indices.empty();
  options.shard = {ShardMode::replicated};
  options.image_dtype = DType::uint8;
  Epoch epoch = Loader(dataset, std::move(options)).epoch();
  const std::vector<std::int64_t> listed = indices.empty() ? std::vector<std::int64_t>() : read_npy_indices(indices);
  for (int i = 0; i < shown; ++i) {
    const Batch batch = epoch.next().value();
    sheet.add(batch, dataset, indices.empty() ? *static_cast<const std::int64_t*>(batch["index"].data) : listed.at(i));
  }
  const std::string png = sheet.finish();
  UnfinishedFile file(out);
  file.append(png.data(), png.size());
  file.finish();
  fmt::print("{}: {} samples\n", one_line(out.string()), shown);
}

void add_preview(Command program) {
  static struct {
    Input input;
    LoaderOptions loader;
    fs::path indices, out;
    int count = 16;
    std::int64_t scene = -1;
    bool layers_apart = false;
  } v;
  const Command command =
      program.add("preview", "Write a PNG sheet of samples with their target paths, or animate a scene");
  command.path("--out", v.out, "FILE", "The picture (default: preview.png)");
  command.number("--count", v.count, 1, most_previews, "How many samples to pick at random (default: 16)");
  add_random_flags(command, v.loader);
  command.path("--indices", v.indices, "FILE", "Show the samples that this .npy file lists").excludes("--count");
  command
      .number("--scene", v.scene, 0, 1e12,
              "Write this scene as an animated PNG, around its longest track or the --dataset ego")
      .excludes("--count")
      .excludes("--indices");
  command.toggle("--layers", v.layers_apart, "Also show each of the config's layers alone");
  add_input_flags(command, v.input);
  add_drawing_flags(command, v.loader);
  command.on_run([] {
    const fs::path out = v.out.empty() ? "preview.png" : v.out;
    if (v.scene >= 0) return animate_scene(v.input, v.loader, v.scene, v.layers_apart, out);
    run_preview(v.input, v.loader, v.indices, v.count, out, v.layers_apart);
  });
}

}  // namespace rasterfeed::cli
