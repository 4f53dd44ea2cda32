#pragma once

#include "cli/commands.h"
#include "rasterfeed/dataset.h"

namespace rasterfeed::cli {

struct Input {
  fs::path config;
  fs::path data;
  fs::path source;
  bool ego = false;
  AgentSelection selection;
  bool skip_broken = false;
};

/// Unless `required`, a command may be given no input at all, and `config` is then empty.
void add_input_flags(Command command, Input& input, bool required = true);

Source source_of(const Input& input);

/// The whole dataset, or the samples that the .npy file `indices` lists. Throws if that leaves no sample.
Dataset open_samples(const Input& input, const fs::path& indices = {});

/// The number and shape of the dataset's samples, for a message.
std::string describe_samples(const Dataset& dataset);

}  // namespace rasterfeed::cli
