#include "consumer/locate/locate.h"

#include <cstdlib>

#include "common/os/urls.h"
#include "formats/core/formats.h"

namespace rasterfeed {
namespace {

fs::path from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// A glob pattern counts as existing if its folder exists.
bool names_something(const fs::path& path) {
  return is_pattern(path) ? !expand_pattern(path).empty() : path_exists(path);
}

fs::path find_data(const Source& source, const fs::path& root) {
  const fs::path& key = source.path;
  if (key.empty()) fail_input("no dataset is named; give its path, such as scenes/train.zarr");
  if (is_url(key)) return checked_url(key);
  if (is_url(root) && key.is_relative()) return checked_url(root / key);
  const bool in_working_folder = source.data_root.empty() && !names_something(root / key) && names_something(key);
  const fs::path path = fs::absolute(in_working_folder ? key : root / key);
  return path.has_filename() ? path : path.parent_path();
}

/// Lyft's download unpacks meta.json into the folder of the semantic map, and l5kit asks its users to move it up.
fs::path find_meta(const fs::path& root, const Config& config) {
  const fs::path key = config.dataset_meta_key;
  const fs::path beside_map = (root / config.semantic_map_key).parent_path() / key;
  const bool was_not_moved =
      !root.empty() && !key.has_parent_path() && !path_exists(root / key) && path_exists(beside_map);
  return was_not_moved ? beside_map : root / key;
}

/// The nearest folder above a zarr that has the config's map files. Failing that, it is the nearest that has meta.json,
/// so that the error names the file which is missing there. Empty if no folder has either.
fs::path lyft_root_above(const fs::path& zarr, const Config& config) {
  constexpr int most_levels = 4;  // As in scenes/validate/validate_chopped_100/validate.zarr.
  if (is_file(zarr)) return {};   // It is a shard, and a list may have thousands.
  fs::path incomplete;
  fs::path folder = zarr;
  for (int level = 0; level < most_levels; ++level) {
    folder = folder.parent_path();
    if (!path_exists(find_meta(folder, config))) continue;
    const MapFiles files = map_files(folder, config);
    if (!path_exists(files.meta)) continue;
    if ((files.map.empty() || path_exists(files.map)) && (files.satellite.empty() || path_exists(files.satellite)))
      return folder;
    if (incomplete.empty()) incomplete = folder;
  }
  return incomplete;
}

}  // namespace

fs::path data_folder(const fs::path& given) {
  const fs::path folder = given.empty() ? from_environment("L5KIT_DATA_FOLDER") : given;
  if (is_url(folder)) return checked_url(folder);
  return folder.empty() ? folder : fs::absolute(folder);
}

Source with_absolute_paths(Source source) {
  const fs::path root = data_folder(source.data_root);
  source.path = find_data(source, root);
  source.data_root = root.empty() && !is_url(source.path) ? lyft_root_above(source.path, source.config) : root;
  return source;
}

MapFiles map_files(const fs::path& data_root, const Config& config) {
  const auto filled = [](const std::string& key) {
    if (key.empty()) {
      fail_input("the config has an empty semantic_map_key, satellite_map_key or dataset_meta_key; fill it");
    }
    return key;
  };
  MapFiles files;
  if (Formats(config).needs_map()) files.map = data_root / filled(config.semantic_map_key);
  if (draws_satellite(config)) files.satellite = data_root / filled(config.satellite_map_key);
  if (!files.map.empty() || !files.satellite.empty()) {
    filled(config.dataset_meta_key);
    files.meta = find_meta(data_root, config);
  }
  return files;
}

fs::path cache_folder() {
  const fs::path own = from_environment("RASTERFEED_CACHE");
  if (is_url(own)) {
    fail_input(
        "RASTERFEED_CACHE is a URL, but stores are mapped into memory; name a folder on a disk, and put a dataset into "
        "a "
        "bucket with `rasterfeed prepare --out URL`");
  }
  if (!own.empty()) return fs::absolute(own);
  if (const fs::path xdg = from_environment("XDG_CACHE_HOME"); xdg.is_absolute()) return xdg / "rasterfeed";
  if (const fs::path home = from_environment("HOME"); home.is_absolute()) return home / ".cache/rasterfeed";
  fail_input("there is no folder for the store, since HOME is not set; set RASTERFEED_CACHE");
}

PrepareRequest make_request(const Source& source, const std::optional<SelectionRule>& rule) {
  check_config(source.config, "config");
  const Source located = with_absolute_paths(source);
  const MapFiles files = map_files(located.data_root, source.config);
  PrepareRequest request{.cache = cache_folder(), .source = located.path};
  request.map = files.map;
  request.satellite = files.satellite;
  request.meta = files.meta;
  request.needs = Formats(source.config).needs().stores;
  request.wants_shapes = draws_map(source.config);
  request.wants_selection = rule.has_value();
  request.rule = rule.value_or(SelectionRule{});
  request.skip_broken = source.skip_broken;
  request.importers = source.importers;
  request.python = source.python.empty() ? from_environment("RASTERFEED_PYTHON") : source.python;
  if (request.python.empty()) request.python = "python3";
  return request;
}

PrepareRequest request_for_everything(const Source& source, const fs::path& out) {
  PrepareRequest request = make_request(source, std::nullopt);
  const auto take_if_there = [&source, &request](MapType type, std::string PrepareRequest::*key) {
    Config config = source.config;
    config.map_type = type;
    const fs::path root =
        with_absolute_paths({.config = config, .data_root = source.data_root, .path = source.path}).data_root;
    const fs::path file = root / (type == MapType::py_satellite ? config.satellite_map_key : config.semantic_map_key);
    const fs::path meta = find_meta(root, config);
    // In a bucket, only rasterfeed-prepare can look for them.
    const bool may_be_there =
        is_url(root.empty() ? fs::path(request.source) : root) || (!root.empty() && is_file(file) && is_file(meta));
    if (!(request.*key).empty() || !may_be_there) return;
    request.*key = file;
    request.meta = meta;
  };
  take_if_there(MapType::py_semantic, &PrepareRequest::map);
  take_if_there(MapType::py_satellite, &PrepareRequest::satellite);
  request.needs = {.features = true, .details = true};
  request.wants_shapes = request.wants_everything = 1;
  if (is_url(out)) request.out = checked_url(out);
  if (!out.empty() && !is_url(out)) request.out = (fs::absolute(out) / "").lexically_normal().parent_path();
  return request;
}

}  // namespace rasterfeed
