#include <algorithm>

#include "cli/doctor/checks.h"
#include "cli/input.h"
#include "common/base/fail.h"
#include "common/os/archive.h"
#include "common/os/urls.h"
#include "consumer/locate/locate.h"
#include "formats/core/formats.h"
#include "producer/sources/importers.h"
#include "producer/sources/lyft/lyft_scenes.h"
#include "rasterfeed/loader.h"

namespace rasterfeed::cli {
namespace {

/// `check` returns what it found, or throws an error whose message includes the fix.
template <typename Check>
Verdict judge(const char* topic, const Check& check) try {
  return {Health::ok, topic, check()};
} catch (...) {
  stop_if_interrupted();
  return {Health::wrong, topic, current_error().what()};
}

std::string draw_some_samples(const Input& input) {
  const Dataset dataset = open_samples(input);
  const std::int64_t count = std::min<std::int64_t>(dataset.size(), 32);
  std::vector<std::int64_t> spread(count);
  for (std::int64_t i = 1; i < count; ++i) spread[i] = i * (dataset.size() - 1) / (count - 1);
  LoaderOptions options{.batch_size = 1, .image_dtype = DType::uint8, .renderers = {Renderer::cpu, 1}};
  options.hooks.while_waiting = stop_if_interrupted;
  std::int64_t drawn = 0;
  for (const Batch& batch : Loader(dataset.subset(spread), options)) drawn += batch.size;
  return fmt::format("{} has {}; {} were drawn", input.source.string(), describe_samples(dataset), drawn);
}

std::vector<fs::path> find_zarrs(const fs::path& root) {
  std::vector<fs::path> zarrs;
  std::error_code ignored;
  for (const fs::path& folder : {root, root / "scenes"}) {
    for (const auto& entry : fs::directory_iterator(folder, ignored)) {
      if (entry.path().extension() == ".zarr" && entry.is_directory(ignored)) zarrs.push_back(entry);
    }
  }
  std::ranges::sort(zarrs);
  return zarrs;
}

std::string check_folder(const fs::path& root) {
  std::error_code ignored;
  refuse_if_archived(root);
  if (!is_folder(root)) fail_input("{}: there is no such folder; check --data or L5KIT_DATA_FOLDER", root.string());
  if (!find_zarrs(root).empty()) return root.string();
  for (const fs::path& folder : {root / "scenes", root}) {
    for (const auto& entry : fs::directory_iterator(folder, ignored)) refuse_if_archived(entry.path());
  }
  fail_input("{}: it has no scenes/*.zarr; name the folder that holds scenes/, or give --config and --source",
             root.string());
}

std::string describe_zarr(const fs::path& zarr) {
  return fmt::format("{} has {} scenes, and lacks no chunk", zarr.string(), inspect_lyft_zarr(zarr));
}

std::string check_map(const fs::path& root, const Config& config) {
  const MapFiles files = map_files(root, config);
  open_for_reading(files.map);
  open_for_reading(files.meta);
  return fmt::format("{} and {} are there", files.map.string(), files.meta.string());
}

}  // namespace

Verdicts judge_data(const Input& input) {
  if (!input.config.empty() && !input.source.empty()) return {judge("data", [&] { return draw_some_samples(input); })};
  Verdicts verdicts;
  std::optional<Config> config;
  if (!input.config.empty()) {
    verdicts.push_back(judge("config", [&] {
      config = load_config(input.config);
      return input.config.string();
    }));
  }
  fs::path root = data_folder(input.data);
  bool is_lyft = true;
  if (!input.source.empty()) {
    verdicts.push_back(judge("data", [&] {
      const Source source =
          with_absolute_paths({.config = config.value_or(Config{}), .data_root = input.data, .path = input.source});
      root = source.data_root;
      is_lyft = !is_url(source.path) && recognise_source(make_request(source, std::nullopt)).name == "lyft";
      if (is_url(source.path)) return source.path.string() + " is a URL, which was not tried";
      return is_lyft ? describe_zarr(source.path) : source.path.string() + " holds scenarios";
    }));
  } else if (!root.empty() && !is_url(root)) {
    verdicts.push_back(judge("data folder", [&] { return check_folder(root); }));
    if (verdicts.back().health == Health::wrong) return verdicts;
    for (const fs::path& zarr : find_zarrs(root)) {
      verdicts.push_back(judge("data", [&] { return describe_zarr(zarr); }));
    }
  }
  if (is_lyft && !root.empty() && !is_url(root) && (!config || Formats(*config).needs_map())) {
    Verdict& map = verdicts.emplace_back(judge("map", [&] { return check_map(root, config.value_or(Config{})); }));
    // The user's config may name another map, or draw none.
    if (!config && map.health == Health::wrong) map.health = Health::note;
  }
  verdicts.push_back({Health::note, "data", "no sample was drawn", "to try that, give --config and --source"});
  return verdicts;
}

}  // namespace rasterfeed::cli
