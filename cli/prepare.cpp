#include "cli/input.h"
#include "common/base/fail.h"
#include "common/protocol/timeout.h"
#include "consumer/locate/locate.h"
#include "consumer/locate/run_prepare.h"

namespace rasterfeed::cli {
namespace {

void print_skipped(const std::vector<std::string>& skipped) {
  if (!skipped.empty()) fmt::print("broken scenarios left out: {}\n", skipped.size());
  for (const std::string& line : skipped) fmt::print("  {}\n", line);
}

void prepare_for_config(const Input& input) {
  const Dataset dataset = open_samples(input);
  fmt::print("{}: the store is ready, with {}\n", one_line(input.source.string()), describe_samples(dataset));
  print_skipped(dataset.skipped());
}

void prepare_everything(const Input& input, const fs::path& out) {
  const Source source{.config = input.config.empty() ? Config{} : load_config(input.config),
                      .data_root = input.data,
                      .path = input.source,
                      .skip_broken = input.skip_broken};
  PrepareRequest request = request_for_everything(source, out);
  request.timeout_s = timeout_seconds();
  const PrepareReply reply = run_prepare(request, stop_if_interrupted);
  const Scenes scenes(reply.scenes);
  fmt::print("{}: the {} is ready, with {} scenes\n", one_line((out.empty() ? input.source : out).string()),
             out.empty() ? "store" : "dataset", scenes.scene_frames.size());
  const std::optional<ScenarioColumns> scenarios = ScenarioColumns::of(scenes);
  std::vector<std::string> skipped;
  for (std::uint64_t i = 0; scenarios && i < scenarios->skipped_error.size(); ++i) {
    skipped.push_back(reply.skipped_prefix + scenarios->skipped_error[i]);
  }
  print_skipped(skipped);
}

}  // namespace

void add_prepare(Command program) {
  static Input input;
  static fs::path out;
  const Command command =
      program.add("prepare", "Convert a dataset now, into the cache or into a folder that stands alone",
                  "The store goes to $RASTERFEED_CACHE, else ~/.cache/rasterfeed. With --config it gets what that "
                  "config needs, and "
                  "without it everything. The data is only read. Any number of processes that share the cache also "
                  "share the work.");
  command.path("--out", out, "DIR",
               "Write a dataset to this folder or URL that needs neither the source nor the cache");
  add_input_flags(command, input, false);
  command.on_run([] {
    if (input.source.empty()) fail_input("--source is required; name the dataset");
    input.config.empty() || !out.empty() ? prepare_everything(input, out) : prepare_for_config(input);
  });
}

}  // namespace rasterfeed::cli
