#include "producer/sources/store_cache.h"

#include "common/store/damage.h"
#include "common/store/photo.h"
#include "producer/sources/argoverse/argoverse.h"
#include "producer/sources/lyft/agent_selection.h"
#include "producer/sources/lyft/lyft_map.h"
#include "producer/sources/lyft/lyft_photo.h"
#include "producer/sources/lyft/lyft_scenes.h"
#include "producer/sources/scenario/logs.h"
#include "producer/sources/scenario/track_selection.h"
#include "producer/sources/source_kind.h"
#include "producer/sources/store/shelf.h"
#include "producer/sources/waymo/waymo.h"

namespace rasterfeed {
namespace {

/// Raise it when an importer takes other scenarios or stores other values, so that caches are built again.
constexpr std::uint64_t importer_revision = 1;

/// For the map and the photograph: each is one file, which meta.json places in the world.
template <typename Kind>
std::string prepare_with_meta(const PrepareRequest& request, const fs::path& path, const std::string& name,
                              void (*convert)(const fs::path&, const fs::path&, ColumnWriter&)) {
  open_for_reading(path);
  open_for_reading(request.meta);
  const fs::path file = resolved(path);
  const fs::path meta = resolved(request.meta);
  const Shelf shelf(request.cache, file, file.string() + '\n' + meta.string(),
                    stamp_of_file(file, name) + stamp_of_file(meta, "meta"));
  return shelf.find_or_build<Kind>(std::string(Kind::kind), [&](ColumnWriter& writer) { convert(file, meta, writer); });
}

PrepareReply prepare_lyft(const PrepareRequest& request) {
  PrepareReply reply;
  require_lyft_zarr(request.source);
  for (const std::string& key : {request.map, request.photo, request.meta}) {
    if (key.empty() || fs::path(key).is_absolute()) continue;
    fail_input("{}: no data folder is named to find this in; give one, or set L5KIT_DATA_FOLDER", key);
  }
  if (request.rule.least_role != TrackRole::scored) {
    fail_input("{}: a Lyft zarr marks no tracks, and l5kit's rule selects its agents; leave out tracks (--tracks)",
               request.source);
  }
  if (!request.map.empty()) reply.maps = prepare_with_meta<Maps>(request, request.map, "map", convert_lyft_map);
  if (!request.photo.empty()) {
    reply.photo = prepare_with_meta<Photo>(request, request.photo, "photo", convert_lyft_photo);
  }

  const fs::path zarr = resolved(request.source);
  std::uint64_t stamp = 0;
  for (const char* table : lyft_tables) stamp += stamp_of_array(zarr / table);
  const Shelf shelf(request.cache, zarr, zarr.string(), stamp);
  reply.scenes =
      shelf.find_or_build<Scenes>("scenes", [&](ColumnWriter& writer) { convert_lyft_scenes(zarr, writer); });
  if (request.wants_selection == 0) return reply;

  const SelectionRule& rule = request.rule;
  const std::optional<fs::path> mask = find_stored_mask(zarr, rule.threshold);
  const std::string name = fmt::format("selection-{}-{}-{}-{}-{:x}", rule.threshold, rule.min_frame_history,
                                       rule.min_frame_future, rule.chop_frames, mask ? stamp_of_array(*mask) : 0);
  reply.selection = shelf.find_or_build<Selection>(
      name, [&](ColumnWriter& writer) { select_agents(Scenes(reply.scenes), mask, rule, writer); });
  return reply;
}

PrepareReply reply_with(const PrepareRequest& request, const Shelf& shelf, const ImportedFolders& folders) {
  PrepareReply reply{.scenes = folders.scenes, .maps = request.map.empty() ? fs::path() : folders.maps};
  if (request.wants_selection == 0) return reply;
  const SelectionRule& rule = request.rule;
  // With the store's own stamp, because a store that left scenarios out is built again when they are repaired.
  const std::uint64_t stamp = stamp_of_file(folders.scenes / manifest_name, "");
  const std::string name = fmt::format("tracks-{}-{}-{}-{}-{}-{}-{}-{:x}", static_cast<int>(rule.least_role),
                                       rule.every_frame, rule.min_frame_history, rule.min_frame_future,
                                       rule.min_present_history, rule.min_present_future, rule.chop_frames, stamp);
  reply.selection = shelf.find_or_build<Selection>(
      name, [&](ColumnWriter& writer) { select_tracks(Scenes(reply.scenes), rule, writer); });
  return reply;
}

PrepareReply prepare_scenarios(const PrepareRequest& request, SourceKind kind) {
  if (!request.photo.empty()) {
    fail_input("{}: only Lyft's data has an aerial photograph; set map_type to py_semantic", request.source);
  }
  const fs::path source = resolved(request.source);
  const auto imported = [&](std::uint64_t stamp, const auto& open) {
    const Shelf shelf(request.cache, source, source.string(), stamp + importer_revision);
    return reply_with(request, shelf, find_or_import(shelf, open, request.skip_broken != 0));
  };
  if (kind == SourceKind::argoverse) {
    const ArgoverseSplit split(source);
    return imported(split.stamp(), [&] { return open_argoverse(split, request.python); });
  }
  if (kind == SourceKind::waymo) {
    const std::vector<fs::path> shards = list_shards(source);
    std::uint64_t stamp = 0;
    for (const fs::path& shard : shards) stamp += stamp_of_file(shard, shard.filename());
    return imported(stamp, [&] { return open_waymo(shards); });
  }
  const ImportedFolders folders = open_logs(source);
  return reply_with(request, Shelf(request.cache, source, source.string(), stamp_of_logs(source)), folders);
}

}  // namespace

PrepareReply prepare_store(const PrepareRequest& request) {
  const SourceKind kind = recognise_source(request.source);
  const auto prepare = [&] {
    return kind == SourceKind::lyft ? prepare_lyft(request) : prepare_scenarios(request, kind);
  };
  try {
    return prepare();
  } catch (const StoreDamaged&) {
    return prepare();  // Building a selection met a bad block of the scenes, and marked them.
  }
}

}  // namespace rasterfeed
