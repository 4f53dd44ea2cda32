#include <algorithm>
#include <deque>

#include "cli/gpu.h"
#include "cli/input.h"
#include "cli/loader_flags.h"
#include "cli/npy.h"
#include "cli/unfinished_file.h"
#include "formats/core/formats.h"

namespace rasterfeed::cli {
namespace {

/// Files that an earlier export wrote for other keys would pass for parts of this one.
void refuse_mixed_export(const Batch& batch, const fs::path& indices, const fs::path& out) {
  bool replaces_some = false;
  fs::path other;
  for (const fs::path& file : fs::directory_iterator(out)) {
    if (std::error_code unknown; file.extension() != ".npy" || fs::equivalent(file, indices, unknown)) continue;
    const bool is_replaced = std::ranges::count(batch.arrays, file.stem().string(), &Array::key) > 0;
    replaces_some = replaces_some || is_replaced;
    if (!is_replaced) other = file;
  }
  if (replaces_some && !other.empty()) {
    fail_input("{}: its folder holds an earlier export, and this one would not replace it; move it, or change --out",
               other.string());
  }
}

void run_export(const Input& input, LoaderOptions options, const fs::path& indices, const fs::path& out) {
  const Dataset dataset = open_samples(input, indices);
  const StreamSpec spec = stream_spec({{.config = load_config(input.config)}});
  if (spec.most_ragged_bytes > 0) {
    fail_input(
        "the config's samples have ragged keys, which a .npy file cannot stack; save a loader's batches instead");
  }
  const auto sample_bytes = static_cast<std::int64_t>(spec.picture.values() + spec.record_bytes);
  options.batch_size = std::clamp<std::int64_t>((64 << 20) / sample_bytes, 1, 64);
  options.image_dtype = DType::uint8;

  make_folders(out);
  std::error_code unknown;
  if (const auto space = fs::space(out, unknown);
      !unknown && space.available / sample_bytes < std::uint64_t(dataset.size())) {
    fail_input("{}: {} samples need {} MiB, and {} MiB are free; choose fewer with --indices", out.string(),
               dataset.size(), dataset.size() * sample_bytes >> 20, space.available >> 20);
  }
  std::deque<UnfinishedFile> files;
  std::vector<std::byte> buffer;
  for (const Batch& batch : Loader(dataset, std::move(options))) {
    stop_if_interrupted();
    if (files.empty()) refuse_mixed_export(batch, indices, out);
    for (std::size_t i = 0; i < batch.arrays.size(); ++i) {
      const Array& array = batch.arrays[i];
      if (i == files.size()) {
        std::vector<std::int64_t> shape = array.shape;
        shape[0] = dataset.size();
        const std::string header = npy_header(array.dtype, shape);
        files.emplace_back(out / (array.key + ".npy")).append(header.data(), header.size());
      }
      files[i].append(on_host(array, buffer), array.bytes());
    }
  }
  for (const UnfinishedFile& file : files) file.finish();
  fmt::print("{}: {} samples, in {} files\n", one_line(out.string()), dataset.size(), files.size());
}

}  // namespace

void add_export(Command program) {
  static struct {
    Input input;
    LoaderOptions loader;
    fs::path indices, out;
  } v;
  const Command command = program.add("export", "Write samples to .npy files, one for each key");
  command.path("--out", v.out, "DIR", "The folder for the files").required();
  command.path("--indices", v.indices, "FILE", "A .npy file of the samples to write, in order (default: all)");
  add_random_flags(command, v.loader);
  add_device_flags(command, v.loader);
  add_input_flags(command, v.input);
  add_drawing_flags(command, v.loader);
  command.on_run([] { run_export(v.input, v.loader, v.indices, v.out); });
}

}  // namespace rasterfeed::cli
