#pragma once

#include "common/os/files.h"
#include "rasterfeed/loader.h"

namespace rasterfeed::cli {

inline constexpr int most_previews = 1024;

struct Input {
  fs::path config;
  fs::path data;
  fs::path zarr;
  bool ego = false;
  AgentSelection selection;
};

/// Throws after SIGINT or SIGTERM, so that a command cleans up on its way out.
void stop_if_interrupted();

/// The whole dataset, or the samples that the .npy file `indices` lists. There is at least one.
Dataset open_samples(const Input& input, const fs::path& indices = {});

void run_prepare(const Input& input);
void run_export(const Input& input, LoaderOptions options, const fs::path& indices, const fs::path& out);
void run_bench(const Input& input, LoaderOptions options, double seconds, bool json);
void run_preview(const Input& input, LoaderOptions options, const fs::path& indices, int count, const fs::path& out);
void run_demo(LoaderOptions options, const fs::path& folder, int steps);

}  // namespace rasterfeed::cli
