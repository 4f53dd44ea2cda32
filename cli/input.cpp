#include "cli/commands.h"
#include "cli/npy.h"
#include "common/fail.h"

namespace rasterfeed::cli {

Dataset open_samples(const Input& input, const fs::path& indices) {
  std::vector<std::int64_t> chosen = indices.empty() ? std::vector<std::int64_t>() : read_npy_indices(indices);
  if (!indices.empty() && chosen.empty()) fail_input("{}: it lists no index; list at least one", indices.string());
  const Source source{load_config(input.config), input.data, input.zarr, stop_if_interrupted};
  const Dataset dataset = input.ego ? Dataset::ego(source) : Dataset::agents(source, input.selection);
  if (dataset.size() == 0 && input.ego)
    fail_input("{}: frames has no rows; name a zarr with scenes", input.zarr.string());
  if (dataset.size() == 0) {
    fail_input("{}: no agent is selected; lower --min-frame-history, --min-frame-future or filter_agents_threshold",
               input.zarr.string());
  }
  try {
    return indices.empty() ? dataset : dataset.subset(std::move(chosen));
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}; list indices below that", indices.string(), error.what());
  }
}

void run_prepare(const Input& input) {
  const Dataset dataset = open_samples(input);
  const auto [channels, height, width] = dataset.image_shape();
  fmt::print("{}: the store is ready, with {} samples of {} x {} x {}\n", one_line(input.zarr.string()), dataset.size(),
             channels, height, width);
}

}  // namespace rasterfeed::cli
