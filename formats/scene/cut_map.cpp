#include "formats/scene/cut_map.h"

#include <algorithm>
#include <tuple>

#include "formats/core/map_cache.h"

namespace rasterfeed::scene {
namespace {

/// A lane that has only boundaries gets a centre line with points about this far apart.
constexpr double centre_line_spacing = 1;
constexpr double half_metre = 0.5;
/// Steps that count as half a metre may be longer by this factor.
constexpr float step_excess = 1.004F;
constexpr std::size_t first_block_bytes = 1 << 20;
constexpr std::size_t most_cached_bytes = 64 << 20;

/// All that a cut depends on, beside the map's identity. A cut points into the store, which may have been mapped anew.
struct CutKey {
  std::array<const double*, 3> axes;
  double resample;
  int points;
  unsigned parts;

  bool operator==(const CutKey&) const = default;
};

Polyline stretch_of(const Polyline& line, std::size_t first, std::size_t count) {
  return {line.x.subspan(first, count), line.y.subspan(first, count), line.z.subspan(first, count)};
}

/// Finds places ever further along a line.
class LineWalk {
 public:
  LineWalk(const CutLine& line, std::uint32_t first_segment)
      : segment(first_segment),
        lengths_(line.lengths),
        last_segment_(static_cast<std::uint32_t>(line.source.size() - 2)) {}

  void go_to(double metres) {
    if (lengths_ == nullptr) {
      segment = std::min(static_cast<std::uint32_t>(metres / half_metre), last_segment_);
      share_ = metres / half_metre - segment;
      return;
    }
    while (segment < last_segment_ && lengths_[segment + 1] <= metres) ++segment;
    share_ = (metres - lengths_[segment]) / std::max(lengths_[segment + 1] - lengths_[segment], 1e-12);
  }

  double value_among(std::span<const double> axis) const {
    return axis[segment] + share_ * (axis[segment + 1] - axis[segment]);
  }

  std::uint32_t segment;

 private:
  const double* lengths_;
  std::uint32_t last_segment_;
  double share_ = 0;
};

/// The processor's own prefetching takes over on a longer run.
template <typename Value>
void prefetch_start_of(std::span<const Value> values) {
  const std::span<const std::byte> bytes = std::as_bytes(values);
  for (std::size_t at = 0; at < std::min<std::size_t>(bytes.size(), 1024); at += 64) __builtin_prefetch(&bytes[at]);
}

}  // namespace

CutMap& CutMap::of(const FeatureMap& map, const Settings& settings, const RecordedScene& recorded) {
  CutKey key{{map.x.data(), map.y.data(), map.z.data()}, settings.resample, settings.points, 0};
  for (const PartRole part : settings.parts) key.parts |= 1U << static_cast<unsigned>(part);
  FeatureMap named = map;
  if (!recorded.features.empty()) named.identity = 0;  // Scenes that share a map may have recorded it differently.

  static thread_local MapCache<CutKey, CutMap> cache;
  CutMap& cut = cache.find(named, key, [&map](CutMap& fresh) { fresh.reset(map.size()); });
  if (cut.bytes_used_ + cut.pieces_.size() * sizeof(Piece) > most_cached_bytes) cut.reset(map.size());
  cut.map_ = &map;
  cut.settings_ = &settings;
  cut.recorded_ = recorded;
  return cut;
}

void CutMap::reset(std::size_t features) {
  features_.assign(features, {});
  lines_.clear();
  pieces_.clear();
  if (!first_block_) first_block_ = std::make_unique_for_overwrite<std::byte[]>(first_block_bytes);
  memory_.emplace(first_block_.get(), first_block_bytes);
  bytes_used_ = 0;
}

template <typename Value>
Value* CutMap::allocate(std::size_t count) {
  bytes_used_ += count * sizeof(Value);
  return static_cast<Value*>(memory_.value().allocate(count * sizeof(Value), alignof(Value)));
}

Polyline CutMap::copy_of(const Polyline& line, bool is_reversed, bool is_closed) {
  const auto copy = [&](std::span<const double> from) {
    const std::span<double> to(allocate<double>(from.size() + 1), from.size() + (is_closed ? 1 : 0));
    std::ranges::copy(from, to.begin());
    if (is_closed) to.back() = from.front();
    if (is_reversed) std::ranges::reverse(to);
    return to;
  };
  return {copy(line.x), copy(line.y), copy(line.z)};
}

void CutMap::prefetch(std::uint32_t feature) const {
  if (features_[feature].is_cut) return;
  for (auto [row, end] = map_->parts_of(feature); row < end; ++row) {
    const Polyline line = map_->part(row);
    prefetch_start_of(line.x);
    prefetch_start_of(line.y);
  }
  if (settings_->has_links) prefetch_start_of(map_->links_of(feature));
}

void CutMap::prefetch_heights(const Piece& piece) const {
  const std::span<const double> z = lines_[piece.line].source.z.subspan(piece.first_source);
  prefetch_start_of(z.first(std::min<std::size_t>(z.size(), piece.count + 8)));
}

Rows CutMap::cut(std::uint32_t feature) {
  CutFeature& own = features_[feature];
  if (own.is_cut) return own.pieces;
  own.pieces.begin = pieces_.size();
  if ((*map_)[feature].kind == FeatureKind::lane) {
    add_lane(feature);
  } else {
    add_shape(feature);
  }
  own.pieces.end = pieces_.size();
  own.is_cut = true;
  return own.pieces;
}

void CutMap::add_lane(std::uint32_t feature) {
  for (const PartRole part : settings_->parts) {
    Polyline source = map_->part(feature, part);
    if (source.empty() && part == PartRole::line) {
      const RawLane lane(*map_, feature);
      if (!lane.has_boundaries()) continue;
      const double points = std::ceil(std::max(length_of(lane.left), length_of(lane.right)) / centre_line_spacing) + 1;
      lane_.resample_from(lane, static_cast<std::size_t>(std::clamp<double>(points, 2, limits::points_a_shape)));
      source = copy_of(lane_.middle.view(), false, false);
    }
    if (source.empty()) continue;
    const Rows pieces = add_line(feature, part, source);
    if (part == PartRole::line) features_[feature].centre = pieces;
  }
}

void CutMap::add_shape(std::uint32_t feature) {
  for (auto [row, end] = map_->parts_of(feature); row < end; ++row) {
    const PartRole part = map_->part_roles[row];
    const bool is_side = part == PartRole::left || part == PartRole::right;
    const Polyline source = map_->part(row);
    if (source.empty() || (is_side && std::ranges::count(settings_->parts, part) == 0)) continue;
    const bool is_open = source.x.front() != source.x.back() || source.y.front() != source.y.back();
    const bool is_to_close = part >= PartRole::outline && is_open && settings_->resample != 0;
    add_line(feature, part, is_to_close ? copy_of(source, false, true) : source);
  }
}

Polyline CutMap::as_recorded(std::uint32_t feature, PartRole part, Polyline line) {
  const RecordedFeature* recorded = recorded_.feature(feature);
  if (recorded == nullptr) return line;
  if (part == PartRole::line ? recorded->reversed != 0 : recorded->turned == part) line = copy_of(line, true, false);
  const bool is_longer = part == PartRole::line && recorded->points > 0 && recorded->points < line.size();
  return is_longer ? stretch_of(line, 0, recorded->points) : line;
}

Rows CutMap::add_line(std::uint32_t feature, PartRole part, Polyline source) {
  if (!recorded_.features.empty()) source = as_recorded(feature, part, source);
  CutLine& line = lines_.emplace_back(CutLine{.feature = feature, .part = part, .source = source});
  line.pieces.begin = pieces_.size();
  // Most of Waymo's lines are of this kind. They need not be measured, and at their own spacing not be resampled.
  const bool has_half_metre_steps =
      part == PartRole::line && ((*map_)[feature].flags & Feature::has_half_metre_steps) != 0;
  const bool keeps_points = settings_->resample == 0 || (has_half_metre_steps && settings_->resample == half_metre);
  const double length = keeps_points           ? 0
                        : has_half_metre_steps ? half_metre * static_cast<double>(source.size() - 1)
                                               : measure(line);
  if (length > 0) {
    cut_evenly(line, length);
  } else {
    cut_source(line, has_half_metre_steps && settings_->resample != 0);
  }
  line.pieces.end = pieces_.size();
  return line.pieces;
}

/// Returns the line's length on the ground.
double CutMap::measure(CutLine& line) {
  const std::size_t points = line.source.size();
  auto* const lengths = allocate<double>(points);
  const double* const xs = line.source.x.data();
  const double* const ys = line.source.y.data();
  for (std::size_t i = 1; i < points; ++i) {
    const auto x = static_cast<float>(xs[i] - xs[i - 1]);
    const auto y = static_cast<float>(ys[i] - ys[i - 1]);
    lengths[i] = std::sqrt(x * x + y * y);
  }
  double sum = lengths[0] = 0;
  for (std::size_t i = 1; i < points; ++i) lengths[i] = sum += lengths[i];
  line.lengths = lengths;
  return sum;
}

void CutMap::cut_source(const CutLine& line, bool has_half_metre_steps) {
  const auto points = static_cast<std::uint32_t>(line.source.size());
  const std::uint32_t room = settings_->points != 0 ? settings_->points : std::max(points, 2U);
  for (std::uint32_t first = 0; first == 0 || first + 1 < points; first += room - 1) {
    const std::uint32_t count = std::min(room, points - first);
    const std::uint32_t to_middle = count / 2;
    pieces_.push_back({.line = static_cast<std::uint32_t>(lines_.size() - 1),
                       .first = first,
                       .count = count,
                       .first_source = first,
                       .last_source = first + count - 1,
                       .reach = has_half_metre_steps ? static_cast<float>(to_middle * half_metre) * step_excess : 0,
                       .middle = {line.source.x[first + to_middle], line.source.y[first + to_middle]},
                       .points = stretch_of(line.source, first, count)});
  }
}

void CutMap::cut_evenly(CutLine& line, double length) {
  // A line that is a hair longer than whole steps does not get another.
  const double steps = std::max(std::ceil(length / settings_->resample - 1e-3), 1.0);
  if (!(steps <= limits::points_a_map)) {
    fail_input("a line of its map has over {} points at this spacing; raise scene.map.resample", limits::points_a_map);
  }
  line.steps = static_cast<std::uint32_t>(steps);
  line.spacing = length / steps;

  LineWalk walk(line, 0);
  const std::uint32_t room = settings_->points != 0 ? settings_->points - 1 : line.steps;
  for (std::uint32_t first = 0; first < line.steps; first += room) {
    const std::uint32_t own_steps = std::min(room, line.steps - first);
    const std::uint32_t to_middle = own_steps / 2;
    walk.go_to(first * line.spacing);
    const std::uint32_t first_source = walk.segment;
    walk.go_to((first + to_middle) * line.spacing);
    pieces_.push_back({.line = static_cast<std::uint32_t>(lines_.size() - 1),
                       .first = first,
                       .count = own_steps + 1,
                       .first_source = first_source,
                       .last_source = 0,
                       .reach = static_cast<float>((own_steps - to_middle) * line.spacing) * step_excess,
                       .middle = {walk.value_among(line.source.x), walk.value_among(line.source.y)}});
  }
}

void CutMap::resample(std::uint32_t number) {
  Piece& piece = pieces_[number];
  const CutLine line = lines_[piece.line];
  const std::size_t count = piece.count;
  auto* const x = allocate<double>(3 * count);
  double* const y = x + count;
  double* const z = y + count;
  LineWalk walk(line, piece.first_source);
  for (std::uint32_t i = 0, step = piece.first; i < count; ++i, ++step) {
    walk.go_to(step * line.spacing);
    x[i] = walk.value_among(line.source.x);
    y[i] = walk.value_among(line.source.y);
    z[i] = walk.value_among(line.source.z);
  }
  if (const std::size_t last = count - 1; piece.first + last == line.steps) {
    std::tie(x[last], y[last], z[last]) = std::tuple(line.source.x.back(), line.source.y.back(), line.source.z.back());
  }
  piece.last_source = walk.segment + 1;
  piece.points = {{x, count}, {y, count}, {z, count}};
}

std::span<const Link> CutMap::lane_links_of(std::uint32_t lane) {
  CutFeature& own = features_[lane];
  if (own.has_links) return own.links;
  const std::span<const Link> all = map_->links_of(lane);
  const auto leads_to_lane = [](const Link& link) { return link.kind <= LinkKind::right_neighbour; };
  Link* const links = allocate<Link>(std::ranges::count_if(all, leads_to_lane) + 1);
  own.links = {links, std::ranges::copy_if(all, links, leads_to_lane).out};
  own.has_links = true;
  return own.links;
}

}  // namespace rasterfeed::scene
