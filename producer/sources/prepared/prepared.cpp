#include "producer/sources/prepared/prepared.h"

#include <fnmatch.h>

#include "common/store/details.h"
#include "common/store/satellite_image.h"
#include "producer/sources/cache/layout.h"
#include "producer/sources/lyft/lyft.h"
#include "producer/sources/prepared/write_prepared.h"
#include "producer/sources/scenario/scenario_import.h"
#include "producer/sources/store/in_order.h"

namespace rasterfeed {
namespace {

class PreparedStores {
 public:
  PreparedStores(const ImportJob& job, const Manifest& manifest, fs::path folder)
      : job_(job), manifest_(manifest), folder_(std::move(folder)) {}

  /// Empty if the dataset has no such store.
  fs::path find(std::string_view kind) const {
    const auto store = manifest_.stores.find(std::string(kind));
    if (store == manifest_.stores.end()) return {};
    fs::path file = folder_ / store->second;
    require_whole({{file, manifest_.files.at(store->second)}});
    return file;
  }

  /// `what` completes "it was prepared without".
  fs::path require(std::string_view kind, std::string_view what) const {
    fs::path file = find(kind);
    if (!file.empty()) return file;
    fail_input("{}: it was prepared without {}; choose a map_type that needs none, or prepare it again with --data",
               job_.request.source, what);
  }

 private:
  const ImportJob& job_;
  const Manifest& manifest_;
  fs::path folder_;
};

void verify_every_byte(const Manifest& manifest, const fs::path& folder) {
  std::vector<fs::path> files;
  files.reserve(manifest.files.size());
  for (const auto& [name, listed] : manifest.files) files.push_back(folder / name);
  const auto verify = [&files](std::size_t file) {
    verify_pack(Pack(files[file]));
    return 0;
  };
  make_in_order("checking the files", files.size(), verify, [](int) {});
}

}  // namespace

bool is_prepared(const fs::path& path) {
  const auto is_pack = [](const std::string& name) {
    return ::fnmatch(cache_layout::store_pattern, name.c_str(), 0) == 0;
  };
  return path_exists(path / dataset_manifest_name) ||
         std::ranges::any_of(names_in(path / dataset_parts_folder), is_pack);
}

PrepareReply open_prepared(const ImportJob& job) {
  const Manifest manifest = read_manifest(job.source / dataset_manifest_name);
  const fs::path folder = job.source / dataset_parts_folder;
  std::vector<std::pair<fs::path, ListedPack>> files;
  files.reserve(manifest.files.size());
  for (const auto& [name, listed] : manifest.files) files.emplace_back(folder / name, listed);
  require_whole(files);
  return open_prepared_in(job, manifest, folder);
}

PrepareReply open_prepared_in(const ImportJob& job, const Manifest& manifest, const fs::path& parts_folder) {
  const PrepareRequest& request = job.request;
  const PreparedStores stores(job, manifest, parts_folder);
  PrepareReply reply{.scenes = stores.find(Scenes::kind),
                     .importer = manifest.importer,
                     .paths = {job.source, job.source, job.source},
                     .data_id = manifest.data_id,
                     .skipped_prefix = one_line(job.source.string()) + ": " + manifest.skipped_prefix,
                     .has_nominal_rate = manifest.has_nominal_rate ? 1U : 0U,
                     .shards = manifest.shards,
                     .revision = manifest.revision};
  if (request.wants_everything != 0) {
    request.out.empty() ? verify_every_byte(manifest, parts_folder) : copy_prepared(job, manifest, parts_folder);
    return reply;
  }
  const Scenes scenes(reply.scenes);
  const std::optional<ScenarioColumns> scenarios = ScenarioColumns::of(scenes);
  if (scenarios) {
    refuse_satellite(job);
    warn_of_skipped(*scenarios, reply.skipped_prefix);
  }
  if (request.wants_shapes != 0) reply.maps = stores.require(Maps::kind, "a map");
  if (request.needs.features) reply.features = stores.require(Features::kind, "a map");
  if (!request.satellite.empty()) reply.satellite = stores.require(SatelliteImage::kind, "a satellite image");
  if (scenarios ? needs_details(request, *scenarios) : request.needs.details)
    reply.details = stores.find(Details::kind);

  const CacheFolder folder(job, Hash128::of(std::to_string(scenes.folder.digest())));
  reply.cache_folders = {folder.path()};
  if (request.wants_selection == 0) return reply;
  reply.selection =
      scenarios ? open_track_selection(job, folder, reply.scenes)
                : open_agent_selection(job, folder, reply.scenes, stores.find(name_of_mask(request.rule.threshold)));
  return reply;
}

}  // namespace rasterfeed
