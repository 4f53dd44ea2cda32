#include "cli/commands.h"
#include "cli/sheet.h"
#include "common/fail.h"

namespace rasterfeed::cli {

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

}  // namespace rasterfeed::cli
