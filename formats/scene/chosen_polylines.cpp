#include "formats/scene/chosen_polylines.h"

#include <algorithm>
#include <bit>
#include <tuple>

namespace rasterfeed::scene {
namespace {

/// Covers the rounding of distances in float32.
constexpr float distance_slack = 0.01F;
/// A lane that has only boundaries gets a centre line with points about this far apart.
constexpr double centre_line_spacing = 1;

/// Floats that are not negative sort as their bits do.
std::uint64_t packed(float distance, std::size_t index) {
  return std::uint64_t{std::bit_cast<std::uint32_t>(distance)} << 32 | index;
}
float distance_in(std::uint64_t key) { return std::bit_cast<float>(static_cast<std::uint32_t>(key >> 32)); }

float distance_to(const Bounds& bounds, Point point) {
  const double x = std::max({bounds.min_x - point.x, point.x - bounds.max_x, 0.0});
  const double y = std::max({bounds.min_y - point.y, point.y - bounds.max_y, 0.0});
  return static_cast<float>(std::sqrt(x * x + y * y));
}

float distance_to(const Polyline& line, Point point) {
  const double* const xs = line.x.data();
  const double* const ys = line.y.data();
  const auto first_x = static_cast<float>(xs[0] - point.x);
  const auto first_y = static_cast<float>(ys[0] - point.y);
  // The least is taken among the floats' bits, since the compiler vectorises that.
  auto least = std::bit_cast<std::int32_t>(first_x * first_x + first_y * first_y);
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

Polyline stretch_of(const Polyline& line, std::size_t first, std::size_t count) {
  return {line.x.subspan(first, count), line.y.subspan(first, count), line.z.subspan(first, count)};
}

}  // namespace

void ChosenPolylines::clear(std::size_t features) {
  for (const CutLine& line : lines_) centre_lines_[line.feature] = 0;
  centre_lines_.resize(std::max(centre_lines_.size(), features));
  lines_.clear();
  pieces_.clear();
  chosen_.clear();
  pieces_by_metre_ = {};
  lengths_used_ = made_used_ = points_cut_ = metres_counted_ = pieces_counted_ = 0;
}

void ChosenPolylines::choose(const World& world, const Settings& settings, Point centre,
                             const RecordedScene& recorded) {
  const FeatureMap& map = world.features();
  clear(map.size());
  world_ = &world;
  settings_ = &settings;
  centre_ = centre;
  recorded_ = recorded;

  std::uint32_t kinds = 0;
  for (const FeatureKind kind : settings.kinds) kinds |= 1U << static_cast<unsigned>(kind);
  order_.clear();
  for (const std::uint32_t feature : map.near(centre, std::min(settings.map_radius, 4 * limits::metres_from_origin))) {
    if ((kinds >> (static_cast<unsigned>(description_of(feature).kind) % 32) & 1) == 0) continue;
    const float distance = distance_to(map.bounds[feature], centre);
    if (distance <= settings.map_radius + distance_slack) order_.push_back(packed(distance, feature));
  }
  if (settings.polyline_count != 0) std::ranges::sort(order_);
  for (const std::uint64_t key : order_) {
    if (has_enough_within(distance_in(key) - distance_slack)) break;
    add_feature(static_cast<std::uint32_t>(key));
  }
  resample_candidates();
  pick_nearest();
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

const Feature& ChosenPolylines::description_of(std::uint32_t feature) const {
  const RecordedFeature* recorded = recorded_.features.empty() ? nullptr : recorded_.feature(feature);
  return recorded != nullptr ? recorded->feature : world_->features()[feature];
}

Polyline ChosenPolylines::as_recorded(std::uint32_t feature, PartRole part, Polyline line) {
  const RecordedFeature* recorded = recorded_.feature(feature);
  if (recorded == nullptr) return line;
  if (part == PartRole::line ? recorded->reversed != 0 : recorded->turned == part) {
    Line& turned = spare_line();
    turned.x.assign(line.x.rbegin(), line.x.rend());
    turned.y.assign(line.y.rbegin(), line.y.rend());
    turned.z.assign(line.z.rbegin(), line.z.rend());
    line = turned.view();
  }
  const bool is_longer = part == PartRole::line && recorded->points > 0 && recorded->points < line.size();
  return is_longer ? stretch_of(line, 0, recorded->points) : line;
}

Line& ChosenPolylines::spare_line() {
  if (made_used_ == made_.size()) made_.emplace_back();
  return made_[made_used_++];
}

void ChosenPolylines::add_feature(std::uint32_t feature) {
  const FeatureMap& map = world_->features();
  if (map[feature].kind == FeatureKind::lane) {
    for (const PartRole part : settings_->parts) {
      const Polyline source = map.part(feature, part);
      if (!source.empty()) add_line(feature, part, source);
      if (!source.empty() || part != PartRole::line) continue;
      const RawLane lane(map, feature);
      if (!lane.has_boundaries()) continue;
      const double points = std::ceil(std::max(length_of(lane.left), length_of(lane.right)) / centre_line_spacing) + 1;
      lane_.resample_from(lane, static_cast<std::size_t>(std::clamp<double>(points, 2, limits::points_a_shape)));
      Line& middle = spare_line();
      std::swap(middle, lane_.middle);
      add_line(feature, part, middle.view());
    }
    return;
  }
  for (auto [row, end] = map.parts_of(feature); row < end; ++row) {
    const PartRole part = map.part_roles[row];
    const bool is_side = part == PartRole::left || part == PartRole::right;
    Polyline source = map.part(row);
    if (source.empty() || (is_side && std::ranges::count(settings_->parts, part) == 0)) continue;
    const bool is_open = source.x.front() != source.x.back() || source.y.front() != source.y.back();
    if (part >= PartRole::outline && is_open && settings_->resample != 0) {
      Line& ring = spare_line();
      for (const auto& [from, to] : {std::pair(source.x, &ring.x), {source.y, &ring.y}, {source.z, &ring.z}}) {
        to->assign(from.begin(), from.end());
        to->push_back(from.front());
      }
      source = ring.view();
    }
    add_line(feature, part, source);
  }
}

void ChosenPolylines::add_line(std::uint32_t feature, PartRole part, Polyline source) {
  if (!recorded_.features.empty()) source = as_recorded(feature, part, source);
  CutLine& line = lines_.emplace_back(CutLine{.feature = feature, .part = part, .source = source});
  if (part == PartRole::line && world_->features()[feature].kind == FeatureKind::lane)
    centre_lines_[feature] = lines_.size();
  line.kept.begin = pieces_.size();
  const double length = settings_->resample != 0 ? measure(line) : 0;
  if (length > 0) {
    cut_evenly(line, length);
  } else {
    cut_source(line);
  }
  line.kept.end = pieces_.size();
}

void ChosenPolylines::add_piece(const Piece& piece) {
  if (!(piece.least_distance <= settings_->map_radius)) return;
  pieces_.push_back(piece);
  if (const float metre = piece.distance + distance_slack; metre < static_cast<float>(pieces_by_metre_.size())) {
    ++pieces_by_metre_[static_cast<std::size_t>(metre)];
  }
}

void ChosenPolylines::cut_source(CutLine& line) {
  const auto points = static_cast<std::uint32_t>(line.source.size());
  const std::uint32_t room = settings_->points != 0 ? settings_->points : std::max(points, 2U);
  // Where nothing is ranked, one point within the radius shows that a line belongs. Its distance then matters only for
  // the height of a frame's origin, and the world frame has its own.
  const bool is_unranked =
      settings_->polyline_count == 0 && settings_->map_order == Order::source && settings_->frame == Frame::world;
  for (std::uint32_t first = 0; first == 0 || first + 1 < points; first += room - 1) {
    const std::uint32_t count = std::min(room, points - first);
    const Polyline stretch = stretch_of(line.source, first, count);
    float distance = is_unranked ? distance_to(stretch_of(stretch, 0, 1), centre_) : INFINITY;
    if (!is_unranked || distance > settings_->map_radius) distance = distance_to(stretch, centre_);
    add_piece({static_cast<std::uint32_t>(lines_.size() - 1), line.pieces++, first, count, first, first + count - 1,
               distance, distance, Piece::not_chosen, stretch});
  }
}

/// Returns the line's length on the ground.
double ChosenPolylines::measure(CutLine& line) {
  const std::size_t points = line.source.size();
  line.first_length = lengths_used_;
  lengths_used_ += points;
  if (lengths_.size() < lengths_used_) lengths_.resize(2 * lengths_used_);
  double* const lengths = &lengths_[line.first_length];
  const double* const xs = line.source.x.data();
  const double* const ys = line.source.y.data();
  for (std::size_t i = 1; i < points; ++i) {
    const auto x = static_cast<float>(xs[i] - xs[i - 1]);
    const auto y = static_cast<float>(ys[i] - ys[i - 1]);
    lengths[i] = std::sqrt(x * x + y * y);
  }
  double sum = lengths[0] = 0;
  for (std::size_t i = 1; i < points; ++i) lengths[i] = sum += lengths[i];
  return sum;
}

void ChosenPolylines::cut_evenly(CutLine& line, double length) {
  // A line that is a hair longer than whole steps does not get another.
  const double steps = std::max(std::ceil(length / settings_->resample - 1e-3), 1.0);
  if (!(steps + static_cast<double>(points_cut_) <= limits::map_points)) {
    fail_input("its map has over {} points at this spacing; raise scene.map.resample, or lower its radius",
               limits::map_points);
  }
  line.steps = static_cast<std::uint32_t>(steps);
  line.spacing = length / steps;
  points_cut_ += line.steps;

  const double* const lengths = &lengths_[line.first_length];
  const Polyline& source = line.source;
  const auto last_segment = static_cast<std::uint32_t>(source.size() - 2);
  std::uint32_t segment = 0;
  const auto walk_to = [&](double metres) {
    while (segment < last_segment && lengths[segment + 1] <= metres) ++segment;
    return segment;
  };
  const std::uint32_t room = settings_->points != 0 ? settings_->points - 1 : line.steps;
  for (std::uint32_t first = 0; first < line.steps; first += room) {
    const std::uint32_t own_steps = std::min(room, line.steps - first);
    const std::uint32_t first_source = walk_to(first * line.spacing);
    // Only the piece's middle point is found now. No other point lies further from it than half the piece's length.
    const std::uint32_t to_middle = own_steps / 2;
    const double middle = (first + to_middle) * line.spacing;
    const std::uint32_t at = walk_to(middle);
    const double share = (middle - lengths[at]) / std::max(lengths[at + 1] - lengths[at], 1e-12);
    const double x = source.x[at] + share * (source.x[at + 1] - source.x[at]) - centre_.x;
    const double y = source.y[at] + share * (source.y[at + 1] - source.y[at]) - centre_.y;
    const auto distance = static_cast<float>(std::sqrt(x * x + y * y));
    const auto reach = static_cast<float>((own_steps - to_middle) * line.spacing);
    add_piece({static_cast<std::uint32_t>(lines_.size() - 1), line.pieces++, first, own_steps + 1, first_source, 0,
               distance - reach - distance_slack, distance});
  }
}

/// Resamples the pieces that may be among the nearest, and lists them in `chosen_`.
void ChosenPolylines::resample_candidates() {
  const float furthest = has_enough_within(INFINITY) ? static_cast<float>(metres_counted_) : INFINITY;
  std::size_t points = 0;
  for (std::uint32_t index = 0; index < pieces_.size(); ++index) {
    if (pieces_[index].least_distance > furthest) continue;
    chosen_.push_back(index);
    points += pieces_[index].count;
  }
  if (resampled_.x.size() < points) resampled_.resize(points + points / 4);
  points = 0;
  for (const std::uint32_t index : chosen_) {
    Piece& piece = pieces_[index];
    if (!piece.points.empty()) continue;
    resample_piece(piece, points);
    points += piece.count;
  }
}

void ChosenPolylines::resample_piece(Piece& piece, std::size_t first_point) {
  const CutLine& line = lines_[piece.line];
  const double* const lengths = &lengths_[line.first_length];
  const double* const xs = line.source.x.data();
  const double* const ys = line.source.y.data();
  const double* const zs = line.source.z.data();
  double* const x = &resampled_.x[first_point];
  double* const y = &resampled_.y[first_point];
  double* const z = &resampled_.z[first_point];
  const std::size_t last_segment = line.source.size() - 2;
  const double spacing = line.spacing;
  std::size_t at = piece.first_source;
  for (std::uint32_t i = 0; i < piece.count; ++i) {
    const double metres = (piece.first + i) * spacing;
    while (at < last_segment && lengths[at + 1] <= metres) ++at;
    const double share = (metres - lengths[at]) / std::max(lengths[at + 1] - lengths[at], 1e-12);
    x[i] = xs[at] + share * (xs[at + 1] - xs[at]);
    y[i] = ys[at] + share * (ys[at + 1] - ys[at]);
    z[i] = zs[at] + share * (zs[at + 1] - zs[at]);
  }
  if (const std::size_t last = piece.count - 1; piece.first + last == line.steps) {
    std::tie(x[last], y[last], z[last]) = std::tuple(line.source.x.back(), line.source.y.back(), line.source.z.back());
  }
  piece.last_source = at + 1;
  piece.points = stretch_of(resampled_.view(), first_point, piece.count);
  piece.distance = distance_to(piece.points, centre_);
}

void ChosenPolylines::pick_nearest() {
  order_.clear();
  for (const std::uint32_t index : chosen_) {
    if (pieces_[index].distance <= settings_->map_radius) order_.push_back(packed(pieces_[index].distance, index));
  }
  const std::size_t room = settings_->polyline_count != 0 ? settings_->polyline_count : order_.size();
  if (settings_->map_order == Order::nearest || order_.size() > room) std::ranges::sort(order_);
  chosen_.assign(order_.begin(), order_.begin() + static_cast<std::ptrdiff_t>(std::min(room, order_.size())));
  if (settings_->map_order == Order::source && settings_->polyline_count != 0) {
    std::ranges::sort(chosen_, {},
                      [this](std::uint32_t index) { return std::pair(lines_[pieces_[index].line].feature, index); });
  }
  for (std::uint32_t row = 0; row < chosen_.size(); ++row) pieces_[chosen_[row]].row = row;
}

std::span<const Piece> ChosenPolylines::pieces_of_lane(std::uint32_t lane) const {
  if (lane >= world_->features().size() || centre_lines_[lane] == 0) return {};
  const Rows kept = lines_[centre_lines_[lane] - 1].kept;
  return std::span(pieces_).subspan(kept.begin, kept.size());
}

}  // namespace rasterfeed::scene
