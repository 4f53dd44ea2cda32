#include "consumer/dataset/locate.h"

#include <cstdlib>

#include "common/config/config.h"

namespace rasterfeed {
namespace {

fs::path from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

fs::path cache_folder() {
  if (fs::path own = from_environment("RASTERFEED_CACHE"); !own.empty()) return fs::absolute(own);
  if (const fs::path xdg = from_environment("XDG_CACHE_HOME"); xdg.is_absolute()) return xdg / "rasterfeed";
  if (const fs::path home = from_environment("HOME"); home.is_absolute()) return home / ".cache/rasterfeed";
  fail_input("there is no folder for the store, since HOME is not set; set RASTERFEED_CACHE");
}

fs::path locate_source(const Source& source, const fs::path& root) {
  if (!source.path.empty() && !source.zarr.empty()) fail_input("the source has a path and a zarr; give only one");
  const fs::path& key = source.path.empty() ? source.zarr : source.path;
  if (key.empty()) fail_input("no dataset is named; give its path, such as scenes/train.zarr");
  std::error_code ignored;
  const bool is_here = source.data_root.empty() && !fs::exists(root / key, ignored) && fs::exists(key, ignored);
  const fs::path path = fs::absolute(is_here ? key : root / key);
  return path.has_filename() ? path : path.parent_path();
}

/// Lyft's download has its zarrs one or two folders below meta.json. Empty if it is in neither.
fs::path lyft_root_above(const fs::path& zarr, const Config& config) {
  std::error_code ignored;
  for (const fs::path& folder : {zarr.parent_path(), zarr.parent_path().parent_path()}) {
    if (fs::exists(folder / config.dataset_meta_key, ignored)) return folder;
  }
  return {};
}

}  // namespace

PrepareRequest make_request(const Source& source, const std::optional<SelectionRule>& rule) {
  check_config(source.config, "config");
  fs::path root = source.data_root.empty() ? from_environment("L5KIT_DATA_FOLDER") : source.data_root;
  PrepareRequest request{.cache = cache_folder(), .source = locate_source(source, root)};
  root = root.empty() ? lyft_root_above(request.source, source.config) : fs::absolute(root);
  const auto locate = [&root](const fs::path& key) {
    if (key.empty())
      fail_input("the config has an empty semantic_map_key, satellite_map_key or dataset_meta_key; fill it");
    return (root / key).string();
  };
  if (draws_map(source.config)) request.map = locate(source.config.semantic_map_key);
  if (draws_photo(source.config)) request.photo = locate(source.config.satellite_map_key);
  if (!request.map.empty() || !request.photo.empty()) request.meta = locate(source.config.dataset_meta_key);
  request.wants_selection = rule.has_value();
  request.rule = rule.value_or(SelectionRule{});
  request.skip_broken = source.skip_broken;
  request.python = source.python.empty() ? from_environment("RASTERFEED_PYTHON") : source.python;
  if (request.python.empty()) request.python = "python3";
  return request;
}

}  // namespace rasterfeed
