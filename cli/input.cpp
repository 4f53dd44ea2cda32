#include "cli/input.h"

#include "cli/npy.h"
#include "common/fail.h"

namespace rasterfeed::cli {

void add_input_flags(Command command, Input& input, bool required) {
  const Flag config = command.path("--config", input.config, "FILE", "An l5kit YAML config").group("Input");
  command.path("--data", input.data, "DIR", "The dataset's folder (default: $L5KIT_DATA_FOLDER)").group("Input");
  const Flag zarr =
      command.path("--zarr", input.zarr, "KEY", "The zarr within it, such as scenes/train.zarr").group("Input");
  if (required) {
    config.required();
    zarr.required();
  }
  command
      .choice("--dataset", input.ego, {{"agent", false}, {"ego", true}}, "l5kit's AgentDataset (default) or EgoDataset")
      .group("Input");
  command
      .number("--min-frame-history", input.selection.min_frame_history, 0, 1e6,
              "Past frames that an agent needs (default: 10)")
      .group("Input");
  command
      .number("--min-frame-future", input.selection.min_frame_future, 0, 1e6,
              "Future frames that an agent needs (default: 1)")
      .group("Input");
}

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

}  // namespace rasterfeed::cli
