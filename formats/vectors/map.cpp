#include <algorithm>

#include "common/base/limits.h"
#include "formats/core/lane_lines.h"
#include "formats/core/map_cache.h"
#include "formats/vectors/keys.h"

namespace rasterfeed::vectors {
namespace {

/// A map's lanes with a fixed number of points. Each is resampled when a sample first comes near it.
class ResampledLanes {
 public:
  enum Side { middle, left, right };

  void reset(std::size_t features, std::size_t points) {
    entries_.assign(features, {});
    values_.clear();
    points_ = points;
  }
  bool is_full() const { return values_.size() * sizeof(double) > (128 << 20); }

  /// False for a lane that has neither a centre line nor boundaries.
  bool prepare(const World& world, std::uint32_t lane) {
    if (entries_[lane].lines != 0) return true;
    const RawLane raw(world.features(), lane);
    if (!raw.has_middle()) return false;
    lines_.resample_from(raw, points_);
    entries_[lane] = {.start = values_.size(), .lines = raw.has_boundaries() ? 3U : 1U};
    for (const Line* line : {&lines_.middle, &lines_.left, &lines_.right}) {
      values_.insert(values_.end(), line->x.begin(), line->x.end());
      values_.insert(values_.end(), line->y.begin(), line->y.end());
    }
    return true;
  }

  bool has_boundaries(std::uint32_t lane) const { return entries_[lane].lines == 3; }
  /// All x, and then all y. It is valid until the next prepare().
  const double* points_of(std::uint32_t lane, Side side) const {
    return &values_[entries_[lane].start + 2 * points_ * side];
  }

  /// A shuffled sample's lanes are rarely in the processor's cache, so all are prefetched before any is read.
  [[gnu::always_inline]] void prefetch(std::uint32_t lane) const {
    for (std::size_t i = 0; i < 2 * points_; i += 8) __builtin_prefetch(points_of(lane, middle) + i);
  }

  double distance(std::uint32_t lane, Point from) const {
    const double* const x = points_of(lane, middle);
    const double* const y = x + points_;
    double least = INFINITY;
    for (std::size_t i = 0; i < points_; ++i) {
      least = std::min(least, (x[i] - from.x) * (x[i] - from.x) + (y[i] - from.y) * (y[i] - from.y));
    }
    return std::sqrt(least);
  }

 private:
  struct Entry {
    std::size_t start = 0;
    unsigned lines = 0;  ///< It is 0 until the lane is prepared.
  };

  std::vector<Entry> entries_;
  std::vector<double> values_;
  std::size_t points_ = 0;
  LaneLines lines_;
};

/// Writes points of the map as x, y and a third value, in the sample's own coordinates.
class PointWriter {
 public:
  PointWriter(const View& view, const Matrix<3>& sample_from_world)
      : matrix_(sample_from_world), augmented_(view.augmentation.moves), unmoved_(matrix_) {
    const auto [position, yaw] = view.subject.state;
    if (augmented_) unmoved_ = inverse(pose_matrix(position, std::cos(yaw), std::sin(yaw)));
  }

  /// A point is available within `reach` of the subject, in the world's metres.
  void write(const double* x, const double* y, std::size_t count, float third, float reach, float* to,
             bool* available) const {
    // Only loops over whole arrays are vectorised, so the values are put side by side afterwards.
    std::array<float, limits::vector_points> own_x, own_y;
    count = std::min(count, own_x.size());
    const auto transform = [&](const Matrix<3> matrix) {
      for (std::size_t i = 0; i < count; ++i) {
        own_x[i] = static_cast<float>(apply(matrix, 0, x[i], y[i]));
        own_y[i] = static_cast<float>(apply(matrix, 1, x[i], y[i]));
      }
    };
    transform(matrix_);
    for (std::size_t i = 0; i < count; ++i) {
      to[3 * i] = own_x[i];
      to[3 * i + 1] = own_y[i];
      to[3 * i + 2] = third;
    }
    if (augmented_) transform(unmoved_);
    for (std::size_t i = 0; i < count; ++i) own_x[i] = std::sqrt(own_x[i] * own_x[i] + own_y[i] * own_y[i]);
    for (std::size_t i = 0; i < count; ++i) available[i] = own_x[i] < reach;
  }

 private:
  Matrix<3> matrix_;
  bool augmented_;
  Matrix<3> unmoved_;
};

/// Whether the present frame or a recent one has a signal for the lane, even of an unknown state.
bool has_recent_signal(const View& view, const Feature& lane) {
  const SceneDetails& details = view.world.details();
  if (details.light_of(lane.key) == nullptr) return false;
  const std::uint64_t first = view.first_lookback_frame();
  for (std::uint64_t frame = view.subject.frame + 1; frame-- > first;) {
    if (details.signal_of(lane.key, frame)) return true;
  }
  return false;
}

/// l5kit's numbers: 0 for a light whose state is unknown, 1 to 3 for green, yellow and red, and 4 for no light.
float light_number(const View& view, std::uint32_t lane, const ActiveFaces& active) {
  const World& world = view.world;
  const Feature& feature = world.features()[lane];
  const FaceColour colour = active.empty() ? FaceColour::none : world.feature_light(lane, active);
  // Lyft's map says which lanes have a light. A scenario says it only by giving them signals.
  const bool has_light =
      (feature.flags & Feature::has_traffic_light) != 0 ||
      (world.conventions().ego_is_track && (colour != FaceColour::none || has_recent_signal(view, feature)));
  return has_light ? static_cast<float>(colour) : 4;
}

void write_lanes(const View& view, const Keys& keys, std::span<const std::uint32_t> near, const PointWriter& writer,
                 const Record& record) {
  const World& world = view.world;
  const FeatureMap& map = world.features();
  const Settings& config = keys.settings;
  const std::size_t points = config.max_points_per_lane;
  static thread_local MapCache<std::size_t, ResampledLanes> cache;
  ResampledLanes& lanes = cache.find(map, points, [&](ResampledLanes& fresh) { fresh.reset(map.size(), points); });
  if (lanes.is_full()) lanes.reset(map.size(), points);

  static thread_local std::vector<std::pair<double, std::uint32_t>> scratch;
  std::vector<std::pair<double, std::uint32_t>>& by_distance = scratch;
  by_distance.clear();
  for (const std::uint32_t lane : near) {
    if (map[lane].kind != FeatureKind::lane || !lanes.prepare(world, lane)) continue;
    lanes.prefetch(lane);
    by_distance.emplace_back(0, lane);
  }
  for (auto& [distance, lane] : by_distance) distance = lanes.distance(lane, view.subject.state.position);
  std::ranges::sort(by_distance);

  const ActiveFaces active =
      view.config.disable_traffic_light_faces ? ActiveFaces() : world.active_faces(view.subject.frame);
  const auto write = [&, reach = static_cast<float>(config.max_retrieval_distance_m)](
                         const double* line, float third, std::size_t row, float* values, bool* available) {
    writer.write(line, line + points, points, third, reach, values + row * points * 3, available + row * points);
  };
  for (std::size_t row = 0; row < std::min<std::size_t>(by_distance.size(), config.max_num_lanes); ++row) {
    const std::uint32_t lane = by_distance[row].second;
    write(lanes.points_of(lane, ResampledLanes::middle), light_number(view, lane, active), row,
          record.values(keys.middles.values), record.values(keys.middles.available));
    if (!lanes.has_boundaries(lane)) continue;
    for (const auto side : {ResampledLanes::left, ResampledLanes::right}) {
      // In a mirror, the left boundary lies on the right.
      const bool is_second = (side == ResampledLanes::right) != view.augmentation.mirrored;
      write(lanes.points_of(lane, side), 0, 2 * row + (is_second ? 1 : 0), record.values(keys.boundaries.values),
            record.values(keys.boundaries.available));
    }
  }
}

/// l5kit takes the first ones in the map's order, not the nearest, and all their points count as available.
void write_crosswalks(const View& view, const Keys& keys, std::span<const std::uint32_t> near,
                      const PointWriter& writer, const Record& record) {
  const FeatureMap& map = view.world.features();
  const std::size_t points = keys.settings.max_points_per_crosswalk;
  int row = 0;
  for (const std::uint32_t feature : near) {
    if (row == keys.settings.max_num_crosswalks) return;
    if (map[feature].kind != FeatureKind::crosswalk) continue;
    const Polyline outline = map.part(feature, PartRole::outline);
    if (outline.empty()) continue;
    writer.write(outline.x.data(), outline.y.data(), std::min(points, outline.size()), 0, INFINITY,
                 record.values(keys.corners.values) + row * points * 3,
                 record.values(keys.corners.available) + row * points);
    ++row;
  }
}

}  // namespace

void write_map(const View& view, const Keys& keys, const Record& record) {
  if (!record.has(keys.lanes) && !record.has(keys.crosswalks)) return;
  const std::span<const std::uint32_t> near =
      view.world.features().near(view.subject.state.position, keys.settings.max_retrieval_distance_m);
  const PointWriter writer(view, keys.common.sample_from_world(record));
  if (record.has(keys.lanes)) write_lanes(view, keys, near, writer, record);
  if (record.has(keys.crosswalks)) write_crosswalks(view, keys, near, writer, record);
}

}  // namespace rasterfeed::vectors
