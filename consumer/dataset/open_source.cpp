#include "consumer/dataset/open_source.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "common/protocol/timeout.h"
#include "common/store/contents.h"
#include "common/store/satellite_image.h"
#include "consumer/dataset/dataset_internals.h"
#include "consumer/locate/locate.h"
#include "consumer/locate/run_prepare.h"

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

void require_fit(const std::string& path, const AttributeKey& key, AttributeKind kind) {
  constexpr std::array<std::string_view, 3> owners = {"scene", "track", "state"};
  if (const std::string_view owner = owners.at(static_cast<std::size_t>(kind.scope));
      owner != owners[static_cast<std::size_t>(key.owner)]) {
    fail_input("{}: the attribute {} belongs to each {}; list it under attributes.{}", path, key.name, owner, owner);
  }
  if (kind.type == AttributeType::text) {
    fail_input(
        "{}: the attribute {} is text, and a key holds numbers; store it as a number, or read it from the scene's "
        "tables",
        path, key.name);
  }
  if (kind.type == AttributeType::real && key.dtype != DType::float32 && key.dtype != DType::float64) {
    fail_input("{}: the attribute {} has fractions; ask for float32 or float64 in sample_params.attributes", path,
               key.name);
  }
}

/// Refuses a config whose attributes the source lacks, or has with another owner or a type that the key cannot hold.
void require_attributes(const OpenSource& source) {
  const std::string& path = source.request.source;
  for (const AttributeKey& key : source.spec.config.attributes) {
    std::vector<std::string> names;
    for (std::uint64_t i = 0; source.details && i < source.details->attribute_name.size(); ++i) {
      names.push_back(source.details->attribute_name[i]);
    }
    if (std::ranges::find(names, key.name) == names.end()) {
      names.resize(std::min<std::size_t>(names.size(), 20));
      fail_input("{}: it has no attribute '{}'; take that out of the config's attributes{}{}", path, key.name,
                 names.empty() ? "" : ", or choose from ", fmt::join(names, ", "));
    }
    // An importer's shards are read apart, so they may give one name several kinds.
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (names[i] == key.name) require_fit(path, key, source.details->attribute_kind[i]);
    }
  }
}

}  // namespace

DatasetInternals::FoundStores DatasetInternals::open_many(const std::function<void()>& open, FoundStores known) {
  return with_one_prepare_program(open, std::move(known));
}

PrepareRequest request_for(const Source& source, const std::optional<SelectionRule>& rule) {
  PrepareRequest request = make_request(source, rule);
  request.timeout_s = timeout_seconds();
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

bool OpenSource::is_valid() const try {
  Scenes(folders.scenes).folder.require_parts();
  if (!folders.maps.empty()) const Maps maps(folders.maps);
  if (!folders.satellite.empty()) const SatelliteImage satellite(folders.satellite);
  if (features) const Features features_now(folders.features);
  if (details) Details(folders.details).folder.require_parts();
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
