#include "consumer/dataset/open_source.h"

#include "common/protocol/launch_options.h"
#include "common/store/contents.h"
#include "common/store/satellite_image.h"
#include "consumer/dataset/format_checks.h"
#include "consumer/dataset/run_prepare.h"
#include "consumer/dataset/unfilled_layers.h"
#include "consumer/locate/locate.h"

namespace rasterfeed {
namespace {

PrepareRequest with_needs(PrepareRequest request, StoreNeeds more) {
  request.needs = request.needs | more;
  return request;
}

std::vector<std::shared_ptr<const Lease>> lease_all(const std::vector<std::string>& cache_folders) {
  std::vector<std::shared_ptr<const Lease>> leases;
  leases.reserve(cache_folders.size());
  for (const std::string& folder : cache_folders) leases.push_back(std::make_shared<const Lease>(folder));
  return leases;
}

}  // namespace

PrepareRequest request_for(const Source& source, const std::optional<SelectionRule>& rule) {
  PrepareRequest request = make_request(source, rule);
  request.timeout_s = make_launch_options({}, -1).job_timeout_s;
  return request;
}

OpenSource::OpenSource(const Source& source, const std::optional<SelectionRule>& rule, std::uint64_t frame_limit)
    : OpenSource(request_for(source, rule), source.config, frame_limit, source.while_waiting) {}

OpenSource::OpenSource(const OpenSource& other, StoreNeeds more, const std::function<void()>& while_waiting)
    : OpenSource(with_needs(other.request, more), other.spec.config, other.spec.frame_limit, while_waiting) {
  require_data_of(other);
}

void OpenSource::require_data_of(const OpenSource& other) const {
  const auto identity = [](const OpenSource& source) {
    return std::tuple(source.folders.scenes, source.folders.maps, source.folders.satellite,
                      source.scenes.folder.digest());
  };
  if (identity(*this) != identity(other)) report_changed_data(request.source);
}

OpenSource::OpenSource(PrepareRequest wanted, const Config& config, std::uint64_t frame_limit,
                       const std::function<void()>& while_waiting)
    : request(std::move(wanted)),
      folders(run_prepare(request, while_waiting)),
      leases(lease_all(folders.cache_folders)),
      spec(folders.spec(config, frame_limit)),
      scenes(folders.scenes, rebuilder()),
      scenarios(ScenarioColumns::of(scenes)) {
  scenes.folder.set_source(folders.paths.scenes);
  if (!folders.features.empty()) features.emplace(folders.features, rebuilder());
  if (!folders.details.empty()) details.emplace(folders.details, rebuilder());
  require_attributes(*this);
  spec.reads_agent_paths = formats.needs().agent_paths ? 1 : 0;
  stream_spec({spec});  // Called only to refuse a sample that is too large.
  if (scenarios && !folders.maps.empty()) scene_maps.emplace(folders.maps, rebuilder());
  warn_of_unfilled_layers(*this);
}

Rebuild OpenSource::rebuilder(std::function<void()> while_waiting) const {
  return [request = request, wanted = folders, leases = leases, while_waiting = std::move(while_waiting)] {
    const PrepareReply found = run_prepare(request, while_waiting);
    const auto identity = [](const PrepareReply& reply) {
      return std::tie(reply.scenes, reply.maps, reply.satellite, reply.selection, reply.features, reply.details,
                      reply.contents);
    };
    if (identity(found) != identity(wanted)) report_changed_data(request.source);
    for (const auto& lease : leases) lease->renew();
  };
}

void OpenSource::renew_leases() const {
  for (const auto& lease : leases) lease->renew();
}

std::vector<std::string> OpenSource::skipped() const {
  std::vector<std::string> lines;
  for (std::uint64_t i = 0; scenarios && i < scenarios->skipped_error.size(); ++i) {
    lines.push_back(folders.skipped_prefix + scenarios->skipped_error[i]);
  }
  return lines;
}

bool OpenSource::is_valid() const try {
  const Scenes opened(folders.scenes);
  if (!folders.maps.empty()) const Maps maps(folders.maps);
  if (!folders.satellite.empty()) const SatelliteImage satellite(folders.satellite);
  if (features) const Features features_now(folders.features);
  if (details) const Details details_now(folders.details);
  return true;
} catch (const Error&) {
  return false;
}

void OpenSource::read_ahead(std::uint64_t scene) const {
  scenes.advise(Paging::read_ahead, scene);
  // A large map serves many scenes, each of which sees little of it.
  const bool has_own_map =
      scene_maps && scene_maps->map_shapes[scenes.scene_map[scene]].size() < 4 * least_items_for_grid;
  if (has_own_map) scene_maps->read_ahead(scenes.scene_map[scene]);
  if (features) features->read_ahead(features->map_of(scene));
  if (details) details->read_ahead(scenes.scene_agents[scene]);
}

}  // namespace rasterfeed
