#include "consumer/live/live_map.h"

#include <algorithm>
#include <tuple>

#include "consumer/dataset/dataset_internals.h"
#include "consumer/rollout/episode.h"

namespace rasterfeed {
namespace {

std::uint64_t lane_face(std::uint32_t lane, FaceColour colour) {
  return std::uint64_t{lane} * 4 + static_cast<std::uint64_t>(colour);
}

}  // namespace

std::uint32_t live_source(const Dataset::Impl& dataset, std::int64_t source) {
  const auto map_of = [](const OpenSource& open) {
    return std::tuple(open.folders.maps, open.folders.features, open.folders.satellite, open.scenarios.has_value());
  };
  const auto has_first_map = [&](const auto& open) { return map_of(*open) == map_of(*dataset.sources[0]); };
  if (source == Dataset::unstated_source && std::ranges::all_of(dataset.sources, has_first_map)) return 0;
  return dataset.listed[dataset.checked_list_index(source)].number;
}

LiveMap::LiveMap(const Dataset& dataset, const LiveOptions& options) {
  const Dataset::Impl& samples = DatasetInternals::impl(dataset);
  std::shared_ptr<const OpenSource> open = samples.sources[live_source(samples, options.source)];
  const auto is_measured = [](const std::string& key) { return key.ends_with("measured_velocities"); };
  // Only the features know a scenario's lanes by their ids.
  const StoreNeeds lacking{.features = open->scenarios && !open->spec.maps_folder.empty() && !open->features,
                           .details = !open->details && std::ranges::any_of(options.keys, is_measured)};
  if (lacking != StoreNeeds{}) open = std::make_shared<const OpenSource>(*open, lacking, std::function<void()>());
  if (!options.scene && open->features && open->features->map_features.size() > 1) {
    fail_input("{}: its scenes have different maps; give the scene whose map the frames lie on",
               open->scenes.folder.source());
  }
  if (!open->is_valid()) open->rebuilder()();
  const auto source = std::make_shared<const RolloutSource>(open, true);
  const Episode episode(*source, {.scene = options.scene.value_or(0)}, 0);
  const World world = source->reader.world_around(episode.sample_of(0, std::nullopt).row, {});
  owner_ = source;
  scene_ = {.name = "the live frames", .conventions = world.conventions(), .number = world.scene().number};
  if (const auto ego = world.find_row(world.scene().ego_track, world.rows_in(world.scene().first_frame));
      ego && open->scenarios) {
    std::ranges::copy(world.scene().agents.extents[*ego], scene_.conventions.ego_extent.begin());
  }
  training_data_ = survey_training_data(*open, world);
  arrays_ = world.map();
  satellite_ = source->reader.satellite();
  index_lanes();
  if (open->scenarios) let_every_lane_have_a_light();
}

void LiveMap::index_lanes() {
  for (std::uint32_t feature = 0; feature < arrays_.features.size(); ++feature) {
    if (arrays_.features[feature].kind == FeatureKind::lane) lanes_[arrays_.features[feature].key] = feature;
  }
}

void LiveMap::Faces::add(std::optional<std::uint32_t> lane) {
  for (const FaceColour colour : {FaceColour::green, FaceColour::yellow, FaceColour::red}) {
    if (!lane) break;
    ids.push_back(lane_face(*lane, colour));
    colours.push_back(colour);
  }
  starts.push_back(ids.size());
}

/// A stored map may have faces only for the lanes whose lights its own scene saw.
void LiveMap::let_every_lane_have_a_light() {
  FeatureMap& features = arrays_.features;
  const auto if_lane = [&features](std::uint32_t feature) {
    const bool is_lane = feature < features.size() && features[feature].kind == FeatureKind::lane;
    return is_lane ? std::optional(feature) : std::nullopt;
  };
  for (std::uint32_t feature = 0; feature < features.size(); ++feature) feature_faces_.add(if_lane(feature));
  for (std::size_t shape = 0; shape < arrays_.kinds.size(); ++shape) {
    shape_faces_.add(shape < features.shape_features.size() ? if_lane(features.shape_features[shape]) : std::nullopt);
  }
  const auto show = [](const Faces& faces, auto& arrays) {
    arrays.face_starts = faces.starts;
    arrays.face_ids = faces.ids;
    arrays.face_colours = faces.colours;
  };
  show(feature_faces_, features);
  show(shape_faces_, arrays_);
}

std::optional<std::uint64_t> LiveMap::face_of(const LiveLight& light) const {
  const bool is_dark = light.colour == LightColour::none || light.colour == LightColour::unknown;
  if (!scene_.conventions.ego_is_track) {
    if (is_dark) return std::nullopt;
    // Lyft's frames also list faces that govern no lane, so an unknown one is no mistake.
    if (light.colour == LightColour::lit) return key_of(light.id);
    fail_input("the light {} has a colour, and Lyft's map knows its faces' colours; only list the lit faces", light.id);
  }
  if (!is_dark && light.colour >= LightColour::lit) {
    fail_input("the light of {} has no colour; give green, yellow, red, unknown or none for each lane", light.id);
  }
  if (arrays_.features.size() == 0 && arrays_.kinds.empty()) return std::nullopt;
  const auto lane = lanes_.find(key_of(light.id));
  if (lane == lanes_.end())
    fail_input("a light is for the lane {}, which the map lacks; give one of its lanes' ids", light.id);
  if (is_dark) return std::nullopt;
  return lane_face(lane->second, static_cast<FaceColour>(light.colour));
}

}  // namespace rasterfeed
