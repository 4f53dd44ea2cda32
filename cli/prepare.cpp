#include "cli/input.h"
#include "common/base/fail.h"

namespace rasterfeed::cli {
namespace {

void run_prepare(const Input& input) {
  const Dataset dataset = open_samples(input);
  fmt::print("{}: the store is ready, with {}\n", one_line(input.source.string()), describe_samples(dataset));
  const std::vector<std::string> skipped = dataset.skipped();
  if (!skipped.empty()) fmt::print("broken scenarios left out: {}\n", skipped.size());
  for (const std::string& line : skipped) fmt::print("  {}\n", line);
}

}  // namespace

void add_prepare(Command program) {
  static Input input;
  const Command command =
      program.add("prepare", "Convert a dataset now, so that its first use need not wait",
                  "The store goes to $RASTERFEED_CACHE, else ~/.cache/rasterfeed. The data is only read.");
  add_input_flags(command, input);
  command.on_run([] { run_prepare(input); });
}

}  // namespace rasterfeed::cli
