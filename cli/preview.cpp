#include "cli/preview.h"

#include "cli/loader_flags.h"
#include "cli/sheet.h"
#include "common/fail.h"

namespace rasterfeed::cli {

constexpr int most_previews = 1024;

void run_preview(const Input& input, LoaderOptions options, const fs::path& indices, int count, const fs::path& out) {
  const Dataset dataset = open_samples(input, indices);
  if (!indices.empty() && dataset.size() > most_previews) {
    fail_input("{}: it lists {} samples, and a sheet holds {}; list fewer", indices.string(), dataset.size(),
               most_previews);
  }
  const auto shown = static_cast<int>(indices.empty() ? std::min<std::int64_t>(count, dataset.size()) : dataset.size());
  Sheet sheet(load_config(input.config), shown);
  options.batch_size = 1;
  options.shuffle = indices.empty();
  options.image_dtype = DType::uint8;
  Epoch epoch = Loader(dataset, std::move(options)).epoch();
  for (int i = 0; i < shown; ++i) sheet.add(epoch.next().value());
  sheet.write_png(out);
  fmt::print("{}: {} samples\n", one_line(out.string()), shown);
}

void add_preview(CommandLine& line) {
  struct Values {
    Input input;
    LoaderOptions loader;
    fs::path indices, out;
    int count = 16;
  };
  auto& v = line.keep<Values>();
  const Command command = line.add("preview", "Write a PNG sheet of samples with their target paths");
  command.path("--out", v.out, "FILE", "The picture (default: preview.png)");
  command.number("--count", v.count, 1, most_previews, "Samples to pick at random (default: 16)");
  add_random_flags(command, v.loader);
  command.path("--indices", v.indices, "FILE", "Show the samples that this .npy file lists").excludes("--count");
  add_input_flags(command, v.input);
  add_drawing_flags(command, v.loader);
  command.on_run([&v] { run_preview(v.input, v.loader, v.indices, v.count, v.out.empty() ? "preview.png" : v.out); });
}

}  // namespace rasterfeed::cli
