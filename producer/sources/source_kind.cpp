#include "producer/sources/source_kind.h"

#include "common/os/archive.h"
#include "producer/sources/argoverse/argoverse.h"
#include "producer/sources/formats/tfrecord.h"
#include "producer/sources/scenario/logs.h"
#include "producer/sources/waymo/waymo.h"

namespace rasterfeed {
namespace {

constexpr const char* choices =
    "a Lyft .zarr folder, an Argoverse 2 split's folder, a Waymo TFRecord file or a folder of them, or the folder of "
    "a rasterfeed.logs.Writer";
constexpr int most_folders_to_try = 100;

/// A zarr that lacks a part counts too: its own check says what is missing.
bool looks_like_zarr(const fs::path& folder) {
  std::error_code ignored;
  const auto has = [&](const char* name) { return fs::exists(folder / name, ignored); };
  return folder.extension() == ".zarr" || has(".zgroup") || has("zarr.json") || (has("frames") && has("agents"));
}

std::optional<SourceKind> kind_of_folder(const fs::path& folder) {
  std::error_code ignored;
  if (fs::exists(folder / logs_marker_name, ignored)) return SourceKind::logs;
  if (looks_like_zarr(folder)) return SourceKind::lyft;
  int tried = 0;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (is_shard_name(name)) return SourceKind::waymo;
    if (is_scenario_table_name(name)) return SourceKind::argoverse;
    if (entry.is_directory(ignored) && tried++ < most_folders_to_try && is_scenario_folder(entry)) {
      return SourceKind::argoverse;
    }
  }
  return std::nullopt;
}

[[noreturn]] void refuse_folder(const fs::path& folder) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) fail_input("{}: cannot list it ({}); check its permissions", folder.string(), error.message());
  int tried = 0;
  for (const auto& entry : entries) {
    if (entry.is_directory(error) && tried++ < most_folders_to_try && kind_of_folder(entry)) {
      fail_input("{}: this folder holds datasets; name one, such as {}", folder.string(), entry.path().string());
    }
  }
  for (const auto& entry : fs::directory_iterator(folder, error)) refuse_if_archived(entry);
  fail_input("{}: no dataset is in this folder; name {}", folder.string(), choices);
}

}  // namespace

SourceKind recognise_source(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) {
    if (const auto kind = kind_of_folder(path)) return *kind;
    refuse_folder(path);
  }
  if (path.extension() == ".zarr") return SourceKind::lyft;
  refuse_if_archived(path);
  std::error_code error;
  if (!fs::exists(path, error) && !error)
    fail_input("{}: there is no such folder or file; name {}", path.string(), choices);
  open_for_reading(path);
  if (is_shard_name(path.filename()) || tfrecord::recognise(path)) return SourceKind::waymo;
  fail_input("{}: this file is no dataset; name {}", path.string(), choices);
}

}  // namespace rasterfeed
