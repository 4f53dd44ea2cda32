#include "producer/sources/lyft/lyft.h"

#include "common/base/limits.h"
#include "common/store/details.h"
#include "common/store/satellite_image.h"
#include "producer/sources/cache/source_identity.h"
#include "producer/sources/lyft/agent_selection.h"
#include "producer/sources/lyft/lyft_details.h"
#include "producer/sources/lyft/lyft_map.h"
#include "producer/sources/lyft/lyft_scenes.h"

namespace rasterfeed {
namespace {

/// An array's metadata and its chunks. Stray files, such as an editor's, are not data.
bool is_array_file(const std::string& name) {
  return name == ".zarray" || name.find_first_not_of("0123456789.") == std::string::npos;
}

SourceFiles files_of_arrays(const fs::path& source, const fs::path& root, std::vector<std::string> arrays) {
  // No chunk within the limit needs a larger file, however badly it is compressed.
  constexpr std::uint64_t most_file_bytes = 3 * std::uint64_t{limits::chunk_bytes};
  return {source, root, std::move(arrays), is_array_file, true, most_file_bytes};
}

/// Raise this when the same data and rule give another selection, or a refusal. Raising the importer's revision instead
/// would also build the scenes again, which takes far longer.
constexpr int selection_revision = 2;

void refuse_tracks(const PrepareRequest& request) {
  if (request.rule.least_role == TrackRole::scored) return;
  fail_input("{}: a Lyft zarr marks no tracks, and l5kit's rule selects its agents; leave out tracks (--tracks)",
             request.source);
}

void check_request(const PrepareRequest& request) {
  require_lyft_zarr(request.source);
  for (const std::string& key : {request.map, request.satellite, request.meta}) {
    if (key.empty() || fs::path(key).is_absolute()) continue;
    fail_input("{}: no data folder is named to find this in; give one, or set L5KIT_DATA_FOLDER", key);
  }
  refuse_tracks(request);
}

/// For the map and the satellite image: each is one file, which meta.json places in the world.
template <typename Kind>
fs::path open_with_meta(ImportJob job, const fs::path& path, std::uint64_t most_bytes,
                        void (*convert)(const fs::path&, const fs::path&, ColumnWriter&)) {
  open_for_reading(path);
  open_for_reading(job.request.meta);
  job.source = resolved(path);
  const fs::path meta = resolved(job.request.meta);
  const SourceIdentity data(job.request, {.source = job.source,
                                          .root = job.source.parent_path(),
                                          .shards = {job.source, meta},
                                          .names_count = false,
                                          .most_file_bytes = most_bytes});
  const auto build = [&](ColumnWriter& writer) { data.read_unchanged([&] { convert(job.source, meta, writer); }); };
  return CacheFolder(job, data.contents()).find_or_build<Kind>(std::string(Kind::kind), build);
}

SourceIdentity identify_mask(const ImportJob& job, const fs::path& folder) {
  return {job.request, files_of_arrays(folder, folder.parent_path(), {folder.filename()})};
}

std::string name_of_selection(const SelectionRule& rule, const std::string& mask) {
  return fmt::format("selection-r{}-{}-{}-{}-{}-{}", selection_revision, rule.threshold, rule.min_frame_history,
                     rule.min_frame_future, rule.chop_frames, mask);
}

void write_selection(const ImportJob& job, const fs::path& store, const std::optional<fs::path>& mask,
                     ColumnWriter& writer) {
  Scenes scenes(store);
  scenes.folder.set_source(job.source);
  select_agents(scenes, mask, job.request.rule, writer);
}

fs::path open_selection(const ImportJob& job, const CacheFolder& folder, const fs::path& store) {
  const SelectionRule& rule = job.request.rule;
  const std::map<double, fs::path> masks = find_stored_masks(job.source);
  if (!masks.contains(rule.threshold)) return open_agent_selection(job, folder, store, {});
  const SourceIdentity mask = identify_mask(job, masks.at(rule.threshold));
  return folder.find_or_build<Selection>(name_of_selection(rule, mask.contents().hex()), [&](ColumnWriter& writer) {
    mask.read_unchanged([&] { write_selection(job, store, masks.at(rule.threshold), writer); });
  });
}

StoredMask open_mask(const ImportJob& job, const CacheFolder& folder, double threshold, const fs::path& in_zarr) {
  const SourceIdentity mask = identify_mask(job, in_zarr);
  return {threshold, folder.find_or_build<Mask>("mask-" + mask.contents().hex(), [&](ColumnWriter& writer) {
            mask.read_unchanged([&] { convert_mask(in_zarr, writer); });
          })};
}

}  // namespace

fs::path open_agent_selection(const ImportJob& job, const CacheFolder& folder, const fs::path& scenes,
                              const fs::path& mask) {
  refuse_tracks(job.request);
  const std::string of_mask = mask.empty() ? "0" : fmt::format("{:016x}", Mask(mask).folder.digest());
  return folder.find_or_build<Selection>(name_of_selection(job.request.rule, of_mask), [&](ColumnWriter& writer) {
    write_selection(job, scenes, mask.empty() ? std::nullopt : std::optional(mask), writer);
  });
}

// A zarr that is absent or lacks a part counts too, so that require_lyft_zarr can say what is missing.
bool is_lyft(const fs::path& path) {
  const auto has = [&](const char* name) { return path_exists(path / name); };
  if (is_pattern(path)) return false;
  return path.extension() == ".zarr" || has(".zgroup") || has("zarr.json") || (has("frames") && has("agents"));
}

PrepareReply open_lyft(const ImportJob& job) {
  const PrepareRequest& request = job.request;
  check_request(request);
  PrepareReply reply{.paths = {job.source, resolved(request.map), resolved(request.satellite)}};
  const bool does_without_map = request.wants_everything != 0 && request.map.empty();
  if (request.wants_shapes != 0 && !does_without_map)
    reply.maps = open_with_meta<Maps>(job, request.map, limits::map_bytes, convert_lyft_map);
  if (request.needs.features && !does_without_map) {
    if (request.map.empty())
      fail_input("{}: its map is needed, but the config's map_type names none; use py_semantic", request.source);
    reply.features = open_with_meta<Features>(job, request.map, limits::map_bytes, convert_lyft_features);
  }
  if (!request.satellite.empty())
    reply.satellite = open_with_meta<SatelliteImage>(job, request.satellite, UINT64_MAX, convert_lyft_satellite);

  const SourceIdentity data(request, files_of_arrays(job.source, job.source, {lyft_tables.begin(), lyft_tables.end()}),
                            [&job] { require_lyft_types(job.source); });
  const CacheFolder folder(job, data.contents());
  reply.data_id = data.contents().low;
  reply.scenes = folder.find_or_build<Scenes>(
      "scenes", [&](ColumnWriter& writer) { data.read_unchanged([&] { convert_lyft_scenes(job.source, writer); }); });
  if (request.wants_selection != 0) reply.selection = open_selection(job, folder, reply.scenes);
  if (request.needs.details) {
    reply.details = folder.find_or_build<Details>("details", [&](ColumnWriter& writer) {
      data.read_unchanged([&] { convert_lyft_details(job.source, Scenes(reply.scenes), writer); });
    });
  }
  if (!request.out.empty()) {
    for (const auto& [threshold, mask] : find_stored_masks(job.source)) {
      reply.masks.push_back(open_mask(job, folder, threshold, mask));
    }
  }
  for (const fs::path store : {reply.scenes, reply.maps.empty() ? reply.features : reply.maps, reply.satellite}) {
    if (!store.empty()) reply.cache_folders.push_back(store.parent_path());
  }
  return reply;
}

}  // namespace rasterfeed
