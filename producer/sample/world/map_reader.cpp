#include "producer/sample/world/map_reader.h"

#include "common/base/random.h"

namespace rasterfeed {

MapReader::MapReader(const SourceSpec& source, double usual_reach)
    : maps_(source.maps_folder), usual_reach_(usual_reach) {
  maps_.folder.set_source(source.paths.maps);
  if (maps_.folder.has("grid_head")) grids_.emplace(maps_.folder);
}

MapArrays MapReader::read(std::uint64_t map) const {
  if (maps_.map_shapes.size() > 1 && maps_.map_shapes[map].size() < least_items_for_grid) return arrays_of(map);
  std::unique_lock lock(mutex_);
  if (const auto cached = large_.find(map); cached != large_.end()) return cached->second.arrays;
  lock.unlock();  // A file that was shortened ends the read by a jump, which would leave the lock held.
  LargeMap large{arrays_of(map), {}};
  if (!grids_) large.grid = BuiltGrid(large.arrays.bounds, usual_reach_);
  large.arrays.grid = grids_ ? grids_->read(map, large.arrays.bounds.size()) : large.grid.view();
  lock.lock();
  return large_.try_emplace(map, std::move(large)).first->second.arrays;
}

MapArrays MapReader::arrays_of(std::uint64_t map) const {
  const Rows shapes = maps_.map_shapes[map];
  const auto point_starts = maps_.shape_points.starts(shapes);
  const auto face_starts = maps_.shape_faces.starts(shapes);
  return {.name = maps_.folder.source(),
          .kinds = maps_.shape_kind.rows(shapes),
          .bounds = maps_.shape_bounds.rows(shapes),
          .point_starts = point_starts,
          .x = maps_.point_x.rows_for(point_starts),
          .y = maps_.point_y.rows_for(point_starts),
          .face_starts = face_starts,
          .face_ids = maps_.face_id.rows_for(face_starts),
          .face_colours = maps_.face_colour.rows_for(face_starts)};
}

FeatureMap FeatureReader::read_for(std::uint64_t scene) const {
  const std::uint64_t map = features_.map_of(scene);
  const bool is_small = features_.map_features[map].size() < least_items_for_grid;
  if (is_small && features_.map_features.size() > 1) return arrays_of(map);
  std::unique_lock lock(mutex_);
  if (const auto cached = large_.find(map); cached != large_.end()) return cached->second;
  lock.unlock();
  FeatureMap arrays = arrays_of(map);
  arrays.grid = features_.grids.read(map, arrays.size());
  lock.lock();
  return large_[map] = arrays;
}

FeatureMap FeatureReader::arrays_of(std::uint64_t map) const {
  const Rows rows = features_.map_features[map];
  const auto part_starts = features_.feature_parts.starts(rows);
  const auto point_starts = features_.part_points.starts(part_starts.rows());
  const auto link_starts = features_.feature_links.starts(rows);
  const auto face_starts = features_.feature_faces.starts(rows);
  return {.identity = mix(mix(features_.folder.digest()) + map),
          .features = features_.feature.rows(rows),
          .bounds = features_.feature_bounds.rows(rows),
          .part_starts = part_starts,
          .part_roles = features_.part_role.rows_for(part_starts),
          .point_starts = point_starts,
          .x = features_.point_x.rows_for(point_starts),
          .y = features_.point_y.rows_for(point_starts),
          .z = features_.point_z.rows_for(point_starts),
          .link_starts = link_starts,
          .links = features_.link.rows_for(link_starts),
          .face_starts = face_starts,
          .face_ids = features_.face_id.rows_for(face_starts),
          .face_colours = features_.face_colour.rows_for(face_starts),
          .shape_features = features_.shape_feature.rows(features_.map_shapes[map])};
}

}  // namespace rasterfeed
