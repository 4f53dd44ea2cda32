#include <map>

#include "common/store/contents.h"
#include "common/store/damage.h"
#include "consumer/loader/loader_impl.h"

namespace rasterfeed {
namespace {

/// Returns the place of the source's first point, or `not_resident`. A damaged store is left to the renderers, whose
/// failure triggers a rebuild.
std::uint32_t add_map(const OpenSource& source, ResidentMaps& resident) try {
  if (source.spec.maps_folder.empty() || !source.is_valid()) return StreamSpec::not_resident;
  const Maps maps(source.spec.maps_folder);
  const std::size_t start = resident.x.size();
  if (maps.map_shapes.size() != 1 || start + maps.point_x.size() > ResidentMaps::most_points) {
    return StreamSpec::not_resident;
  }
  const auto x = maps.point_x.all();
  const auto y = maps.point_y.rows(0, x.size());
  resident.x.insert(resident.x.end(), x.begin(), x.end());
  resident.y.insert(resident.y.end(), y.begin(), y.end());
  require_same_contents(source.spec, source.spec.paths.scenes);
  return start;
} catch (const StoreDamaged&) {
  return StreamSpec::not_resident;
}

ResidentMaps read_resident_maps(const std::vector<std::shared_ptr<const OpenSource>>& sources) {
  ResidentMaps resident;
  std::map<std::string, std::uint32_t> starts;  // By folder, since sources may share a map.
  for (const auto& source : sources) {
    const std::string& folder = source->spec.maps_folder;
    if (!starts.contains(folder)) starts[folder] = add_map(*source, resident);
    resident.starts.push_back(starts[folder]);
  }
  return resident;
}

}  // namespace

std::unique_ptr<Assembler> Loader::Impl::make_assembler(const SlotLayout& layout, const LoaderOptions& options) const {
  const bool draws_with_cuda = options.renderers.kind == Renderer::cuda && format.draws();
  if (!options.device.is_cuda() && !draws_with_cuda) return make_host_assembler(format, layout, pool);
  return make_cuda_assembler(format, layout, options,
                             {.read_maps = [sources = dataset->sources] { return read_resident_maps(sources); },
                              .take_host_memory = [pool = pool](std::size_t bytes) { return pool->take(bytes); }});
}

}  // namespace rasterfeed
