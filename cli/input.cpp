#include "cli/input.h"

#include "cli/npy.h"
#include "common/base/fail.h"
#include "formats/core/subject_choice.h"

namespace rasterfeed::cli {
namespace {

void add_minimum(Command command, const char* flag, std::string_view frames, int at_any_frame, int at_present,
                 const std::function<void(int)>& require) {
  const std::string help = fmt::format("{} frames that an agent needs (default: {}; {} at a scenario's present frame)",
                                       frames, at_any_frame, at_present);
  command.text(flag, "N", help.c_str(), [flag, require](const std::string& word) {
    require(static_cast<int>(parse_number(flag, word, 0, 1e6, true)));
  });
}

void refuse_agent_flags(const AgentSelection& given) {
  const auto refuse = [](const char* flag) {
    fail_input("{} selects agents, and --dataset ego takes every frame; leave out one of the two", flag);
  };
  // A minimum that the user sets also applies at a scenario's present frame.
  if (given.min_present_history != 0) refuse("--min-frame-history");
  if (given.min_present_future != 0) refuse("--min-frame-future");
  if (given.tracks != Tracks::scored) refuse("--tracks");
}

}  // namespace

void add_input_flags(Command command, Input& input, bool required) {
  command.heading("Input");
  const Flag config =
      command.path("--config", input.config, "FILE", "A YAML config, or argoverse, lyft, scene or waymo");
  command.path("--data", input.data, "DIR", "The dataset's folder (default: $L5KIT_DATA_FOLDER)");
  const Flag source = command.path("--source", input.source, "PATH",
                                   "The dataset: a folder, file, pattern or URL; it may be in --data");
  if (required) {
    config.required();
    source.required();
  }
  command.choice("--dataset", input.ego, {{"agent", false}, {"ego", true}},
                 "l5kit's AgentDataset (default) or EgoDataset");
  AgentSelection& selection = input.selection;
  add_minimum(command, "--min-frame-history", "Past", selection.min_frame_history, selection.min_present_history,
              [&selection](int frames) { selection.require_history(frames); });
  add_minimum(command, "--min-frame-future", "Future", selection.min_frame_future, selection.min_present_future,
              [&selection](int frames) { selection.require_future(frames); });
  command.choice("--tracks", selection.tracks,
                 {{"scored", Tracks::scored}, {"focal", Tracks::focal}, {"all", Tracks::all}},
                 "Which of a scenario's tracks are samples (default: scored)");
  command.toggle("--every-frame", selection.every_frame,
                 "Take samples at every frame, not only at a scenario's present");
  command.toggle("--skip-broken", input.skip_broken, "Leave broken scenarios out; `prepare` lists them");
}

Source source_of(const Input& input) {
  return {.config = load_config(input.config),
          .data_root = input.data,
          .path = input.source,
          .while_waiting = stop_if_interrupted,
          .skip_broken = input.skip_broken};
}

Dataset open_samples(const Input& input, const fs::path& indices) {
  std::vector<std::int64_t> chosen = indices.empty() ? std::vector<std::int64_t>() : read_npy_indices(indices);
  if (!indices.empty() && chosen.empty()) fail_input("{}: it lists no index; list at least one", indices.string());
  if (input.ego) refuse_agent_flags(input.selection);
  const Source source = source_of(input);
  const auto open_agents = subject_choice(source.config) ? Dataset::scenes : Dataset::agents;
  const Dataset dataset = input.ego ? Dataset::ego(source) : open_agents(source, input.selection);
  if (dataset.size() == 0 && input.ego)
    fail_input("{}: frames has no rows; name a dataset with scenes", input.source.string());
  if (dataset.size() == 0) {
    fail_input(
        "{}: no agent is selected; lower --min-frame-history, --min-frame-future or filter_agents_threshold, or widen "
        "--tracks",
        input.source.string());
  }
  try {
    return indices.empty() ? dataset : dataset.subset(std::move(chosen));
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}; list indices below that", indices.string(), error.what());
  }
}

std::string describe_samples(const Dataset& dataset) {
  const auto [channels, height, width] = dataset.image_shape();
  if (channels == 0) return fmt::format("{} samples of vectors", dataset.size());
  return fmt::format("{} samples of {} x {} x {}", dataset.size(), channels, height, width);
}

}  // namespace rasterfeed::cli
