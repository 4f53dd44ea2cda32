#include "formats/scene/chosen_polylines.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace rasterfeed::scene {
namespace {

/// Covers the rounding of distances in float32.
constexpr float distance_slack = 0.01F;
/// Where points lie this close together, the nearest of them stands for the nearest place on their line.
constexpr double dense_spacing = 1;
/// A shuffled sample's map is rarely in the processor's cache, so it is fetched this many features or pieces ahead.
constexpr std::size_t prefetched = 4;

float distance_to(const Bounds& bounds, Point point) {
  const double x = std::max({bounds.min_x - point.x, point.x - bounds.max_x, 0.0});
  const double y = std::max({bounds.min_y - point.y, point.y - bounds.max_y, 0.0});
  return static_cast<float>(std::sqrt(x * x + y * y));
}

// These two take the least among the floats' bits, which sort alike, since the compiler vectorises that.
float distance_to_points(const Polyline& line, Point point) {
  const double* const xs = line.x.data();
  const double* const ys = line.y.data();
  auto least = std::bit_cast<std::int32_t>(INFINITY);
  for (std::size_t i = 0; i < line.size(); ++i) {
    const auto x = static_cast<float>(xs[i] - point.x);
    const auto y = static_cast<float>(ys[i] - point.y);
    least = std::min(least, std::bit_cast<std::int32_t>(x * x + y * y));
  }
  return std::sqrt(std::bit_cast<float>(least));
}

float distance_to_line(const Polyline& line, Point point) {
  if (line.size() == 1) return distance_to_points(line, point);
  const double* const xs = line.x.data();
  const double* const ys = line.y.data();
  auto least = std::bit_cast<std::int32_t>(INFINITY);
  for (std::size_t i = 1; i < line.size(); ++i) {
    const auto x = static_cast<float>(xs[i] - point.x);
    const auto y = static_cast<float>(ys[i] - point.y);
    const auto back_x = static_cast<float>(xs[i - 1] - xs[i]);
    const auto back_y = static_cast<float>(ys[i - 1] - ys[i]);
    const float along = -(x * back_x + y * back_y) / (back_x * back_x + back_y * back_y + 1e-12F);
    const float share = along < 0 ? 0 : along > 1 ? 1 : along;
    const float nearest_x = x + share * back_x;
    const float nearest_y = y + share * back_y;
    least = std::min(least, std::bit_cast<std::int32_t>(nearest_x * nearest_x + nearest_y * nearest_y));
  }
  return std::sqrt(std::bit_cast<float>(least));
}

float distance_between(Point a, Point b) {
  const auto x = static_cast<float>(a.x - b.x);
  const auto y = static_cast<float>(a.y - b.y);
  return std::sqrt(x * x + y * y);
}

}  // namespace

void ChosenPolylines::choose(const FeatureMap& map, const Settings& settings, Point centre,
                             const RecordedScene& recorded) {
  for (const Ranked& earlier : chosen_) {
    if (earlier.number < rows_.size()) rows_[earlier.number] = no_row;
  }
  chosen_.clear();
  candidates_.clear();
  pieces_by_metre_ = {};
  points_ = metres_counted_ = pieces_counted_ = 0;
  settings_ = &settings;
  centre_ = centre;
  cut_ = &CutMap::of(map, settings, recorded);

  list_features(map);
  for (std::size_t i = 0; i < features_.size() && !has_enough_within(features_[i].distance - distance_slack); ++i) {
    if (i + prefetched < features_.size()) cut_->prefetch(features_[i + prefetched].number);
    add_candidates(features_[i].number);
  }
  measure_candidates();

  const std::size_t room = settings.polyline_count != 0 ? settings.polyline_count : chosen_.size();
  if (settings.map_order == Order::nearest || chosen_.size() > room) sort_by_distance(chosen_);
  chosen_.resize(std::min(room, chosen_.size()));
  if (settings.map_order == Order::source && settings.polyline_count != 0) {
    std::ranges::sort(chosen_, {}, [this](Ranked one) {
      return std::pair(cut_->line_of(cut_->piece(one.number)).feature, one.number);
    });
  }
  rows_.resize(std::max(rows_.size(), cut_->pieces()), no_row);
  for (std::uint32_t row = 0; row < chosen_.size(); ++row) rows_[chosen_[row].number] = row;
}

/// With a count they come nearest first, and otherwise in the map's order.
void ChosenPolylines::list_features(const FeatureMap& map) {
  const double radius = settings_->map_radius;
  std::uint32_t kinds = 0;
  for (const FeatureKind kind : settings_->kinds) kinds |= 1U << static_cast<unsigned>(kind);
  features_.clear();
  for (const std::uint32_t feature : map.near(centre_, std::min(radius, 4 * limits::metres_from_origin))) {
    if ((kinds >> (static_cast<unsigned>(cut_->description_of(feature).kind) % 32) & 1) == 0) continue;
    const float distance = distance_to(map.bounds[feature], centre_);
    if (distance <= radius + distance_slack) features_.push_back({distance, feature});
  }
  if (settings_->polyline_count != 0) sort_by_distance(features_);
}

void ChosenPolylines::add_candidates(std::uint32_t feature) {
  const double radius = settings_->map_radius;
  // Where nothing is ranked, one point within the radius shows that a line belongs. Its distance then matters only for
  // the height of a frame's origin, and the world frame has its own.
  const bool is_unranked =
      settings_->polyline_count == 0 && settings_->map_order == Order::source && settings_->frame == Frame::world;
  for (auto [number, end] = cut_->cut(feature); number < end; ++number) {
    const Piece& piece = cut_->piece(number);
    const bool is_source = piece.reach == 0;
    float distance = distance_between(is_source ? Point{piece.points.x[0], piece.points.y[0]} : piece.middle, centre_);
    if (is_source && (!is_unranked || distance > radius)) distance = distance_to_line(piece.points, centre_);
    const float least = is_source ? distance : distance - piece.reach - distance_slack;
    if (!(least <= radius)) continue;
    candidates_.push_back({least, static_cast<std::uint32_t>(number)});
    points_ += piece.count;
    if (const float metre = distance + distance_slack; metre < static_cast<float>(pieces_by_metre_.size())) {
      ++pieces_by_metre_[static_cast<std::size_t>(metre)];
    }
  }
  if (points_ > limits::map_points) {
    fail_input("its map has over {} points; raise scene.map.resample, or lower its radius", limits::map_points);
  }
}

/// The distance may never fall from one call to the next.
bool ChosenPolylines::has_enough_within(float distance) {
  const std::size_t wanted = settings_->polyline_count;
  if (wanted == 0) return false;
  while (pieces_counted_ < wanted && metres_counted_ < pieces_by_metre_.size() &&
         static_cast<float>(metres_counted_ + 1) <= distance) {
    pieces_counted_ += pieces_by_metre_[metres_counted_++];
  }
  return pieces_counted_ >= wanted;
}

/// Resamples the pieces that may be among the nearest, and lists those within the radius.
void ChosenPolylines::measure_candidates() {
  const float furthest = has_enough_within(INFINITY) ? static_cast<float>(metres_counted_) : INFINITY;
  std::erase_if(candidates_, [furthest](Ranked candidate) { return candidate.distance > furthest; });
  const auto distance_to_piece = settings_->resample <= dense_spacing ? distance_to_points : distance_to_line;
  for (std::size_t i = 0; i < candidates_.size(); ++i) {
    if (i + prefetched < candidates_.size()) cut_->prefetch_heights(cut_->piece(candidates_[i + prefetched].number));
    Ranked candidate = candidates_[i];
    const Piece& piece = cut_->piece(candidate.number);
    if (piece.points.empty()) cut_->resample(candidate.number);
    if (piece.reach != 0) candidate.distance = distance_to_piece(piece.points, centre_);
    if (candidate.distance <= settings_->map_radius) chosen_.push_back(candidate);
  }
}

/// Ties keep their order, which unlike the pieces' numbers does not depend on earlier samples. Items are first dealt
/// into buckets, since comparisons of distances are branches that no processor predicts.
void ChosenPolylines::sort_by_distance(std::vector<Ranked>& items) {
  constexpr std::size_t buckets = 512;
  if (items.size() > 4 * buckets) return static_cast<void>(std::ranges::stable_sort(items, {}, &Ranked::distance));
  float furthest = 1;
  for (const Ranked item : items) furthest = std::max(furthest, item.distance);
  const auto bucket_of = [scale = (buckets - 1) / furthest](Ranked item) {
    return std::min(static_cast<std::size_t>(item.distance * scale), buckets - 1);
  };
  std::array<std::uint16_t, buckets> starts{};
  for (const Ranked item : items) ++starts[bucket_of(item)];
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), std::uint16_t{0});
  sorted_.resize(items.size());
  for (const Ranked item : items) sorted_[starts[bucket_of(item)]++] = item;
  for (std::size_t i = 0; i < items.size(); ++i) {
    std::size_t place = i;
    for (; place > 0 && items[place - 1].distance > sorted_[i].distance; --place) items[place] = items[place - 1];
    items[place] = sorted_[i];
  }
}

}  // namespace rasterfeed::scene
