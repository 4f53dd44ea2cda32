#include "producer/sources/store_cache.h"

#include "producer/sources/agent_selection.h"
#include "producer/sources/lyft_map.h"
#include "producer/sources/lyft_photo.h"
#include "producer/sources/lyft_scenes.h"
#include "producer/sources/shelf.h"

namespace rasterfeed {
namespace {

std::string prepare_map(const PrepareRequest& request) {
  open_for_reading(request.map);
  open_for_reading(request.meta);
  const fs::path map = resolved(request.map);
  const fs::path meta = resolved(request.meta);
  const Shelf shelf(request.cache, map, map.string() + '\n' + meta.string(),
                    stamp_of_file(map, "map") + stamp_of_file(meta, "meta"));
  return shelf.find_or_build<Maps>("maps", [&](ColumnWriter& writer) { convert_lyft_map(map, meta, writer); });
}

}  // namespace

PrepareReply prepare_store(const PrepareRequest& request) {
  PrepareReply reply;
  require_lyft_zarr(request.zarr);
  if (!request.map.empty()) reply.maps = prepare_map(request);
  if (!request.photo.empty()) reply.photo = prepare_photo(request);

  const fs::path zarr = resolved(request.zarr);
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

}  // namespace rasterfeed
