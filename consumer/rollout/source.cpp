#include "consumer/rollout/source.h"

#include "common/base/log.h"
#include "common/store/contents.h"
#include "consumer/locate/locate.h"

namespace rasterfeed {
namespace {

/// Most searches of the rules reach no farther, and each of those reads a single cell of the map's grid.
constexpr double usual_reach_of_rules = 8;

std::shared_ptr<const MapReader> maps_of(const OpenSource& source, double usual_reach = 0) {
  return source.spec.maps_folder.empty() ? nullptr : std::make_shared<MapReader>(source.spec, usual_reach);
}

}  // namespace

RolloutSource::RolloutSource(std::shared_ptr<const OpenSource> source, bool with_image, fs::path data_root)
    : open(std::move(source)),
      reader(open->spec, maps_of(*open), with_image, open->rebuilder()),
      data_root_(std::move(data_root)) {}

RolloutSource::Road::Road(std::shared_ptr<const OpenSource> source)
    : open(std::move(source)),
      reader(open->spec, maps_of(*open, usual_reach_of_rules), false, open->rebuilder()),
      has_lights(open->scenes.active_face.size() > 0) {}

const RolloutSource::Road& RolloutSource::road(const std::function<void()>& while_waiting) const {
  if (has_road_) return *road_;
  const std::lock_guard lock(mutex_);
  if (!road_) road_.emplace(open_with_road(while_waiting));
  has_road_ = true;
  return *road_;
}

std::shared_ptr<const OpenSource> RolloutSource::open_with_road(const std::function<void()>& while_waiting) const {
  // Lyft's details are large, and have neither heights nor flashing lights.
  const bool is_lyft = !open->scenarios;
  PrepareRequest request = open->request;
  request.needs = request.needs | StoreNeeds{.features = true, .details = !is_lyft};
  request.wants_shapes = 1;
  if (request.needs == open->request.needs && open->request.wants_shapes != 0 && open->is_valid()) return open;

  const bool looks_for_map = is_lyft && request.map.empty();
  try {
    if (looks_for_map) {
      const Config& own = open->spec.config;
      const Config with_map{.semantic_map_key = own.semantic_map_key, .dataset_meta_key = own.dataset_meta_key};
      const Source located = with_absolute_paths({.config = with_map, .data_root = data_root_, .path = request.source});
      const MapFiles files = map_files(located.data_root, with_map);
      request.map = files.map;
      request.meta = files.meta;
    }
    auto more = std::make_shared<const OpenSource>(request, open->spec.config, open->spec.frame_limit, while_waiting);
    if (more->folders.data_id == open->folders.data_id) return more;
  } catch (const Error& error) {
    if (!looks_for_map || error.kind() != ErrorKind::input) throw;
    log::warn_once(fmt::format("the rules that need a map give NaN, since {}", error.what()));
    return open;
  }
  report_changed_data(request.source);
}

void RolloutSource::open_labels(const std::function<void()>& while_waiting) const {
  if (has_open_labels()) return;
  const std::lock_guard lock(mutex_);
  if (!labels_) {
    labels_.emplace(Labels{
        open->details ? open : std::make_shared<const OpenSource>(*open, StoreNeeds{.details = true}, while_waiting)});
  }
  has_labels_ = true;
}

std::span<const LabelRow> RolloutSource::mixed_labels(std::uint64_t scene) const {
  open_labels({});
  return labels_ ? labels_->rows.rows(labels_->scene_rows[scene]) : std::span<const LabelRow>();
}

}  // namespace rasterfeed
