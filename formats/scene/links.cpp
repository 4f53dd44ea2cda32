// Writes the lane graph. The map links lanes, and a sample links the pieces of their centre lines.
#include <algorithm>

#include "formats/scene/writers.h"

namespace rasterfeed::scene {
namespace {

struct RowLink {
  std::int64_t from, to, kind;
};

Point middle_of(const Piece& piece) {
  const std::size_t before = (piece.count - 1) / 2;
  const std::size_t after = piece.count / 2;
  const Polyline& line = piece.points;
  return {(line.x[before] + line.x[after]) / 2, (line.y[before] + line.y[after]) / 2};
}

/// The chosen piece that lies most nearly beside this one, or null.
const Piece* piece_beside(const Piece& piece, std::span<const Piece> others) {
  const Point middle = middle_of(piece);
  const Piece* nearest = nullptr;
  double least = HUGE_VAL;
  for (const Piece& other : others) {
    if (other.row == Piece::not_chosen) continue;
    const auto [x, y] = middle_of(other);
    const double squared_distance = (x - middle.x) * (x - middle.x) + (y - middle.y) * (y - middle.y);
    if (squared_distance >= least) continue;
    least = squared_distance;
    nearest = &other;
  }
  return nearest;
}

/// The piece that a link of the piece's lane leads to. Null if the link is not this piece's, or leaves the sample.
const Piece* end_of(const Link& link, const Piece& piece, const ChosenPolylines& polylines) {
  const auto is_last = [&](const Piece& one) { return one.number + 1 == polylines.line_of(one).pieces; };
  const std::span<const Piece> others = polylines.pieces_of_lane(link.target);
  if (others.empty()) return nullptr;
  if (link.kind == LinkKind::successor) return is_last(piece) && others.front().number == 0 ? &others.front() : nullptr;
  if (link.kind == LinkKind::predecessor) return piece.number == 0 && is_last(others.back()) ? &others.back() : nullptr;
  // Waymo says along which stretch two lanes are neighbours.
  const bool is_elsewhere =
      link.first >= 0 && link.last >= link.first && polylines.line_of(piece).pieces > 1 &&
      (piece.last_source < std::uint32_t(link.first) || piece.first_source > std::uint32_t(link.last));
  return is_elsewhere ? nullptr : piece_beside(piece, others);
}

void find_links(const Sample& sample, const ChosenPolylines& polylines, std::vector<RowLink>& links) {
  const FeatureMap& map = sample.view.world.features();
  links.clear();
  for (std::size_t row = 0; row < polylines.size(); ++row) {
    const Piece& piece = polylines[row];
    const ChosenPolylines::CutLine& line = polylines.line_of(piece);
    if (line.part != PartRole::line || map[line.feature].kind != FeatureKind::lane) continue;
    const auto add = [&](const Piece* end, std::int64_t kind) {
      if (end != nullptr && end->row != Piece::not_chosen) links.push_back({piece.row, end->row, kind});
    };
    const std::span<const Piece> own = polylines.pieces_of_lane(line.feature);
    if (&piece != &own.back() && (&piece)[1].number == piece.number + 1) add(&piece + 1, next_piece_link);
    for (const Link& link : map.links_of(line.feature)) {
      if (link.kind > LinkKind::right_neighbour) continue;
      LinkKind kind = link.kind;
      if (sample.frame.is_mirrored && kind >= LinkKind::left_neighbour) {
        kind = kind == LinkKind::left_neighbour ? LinkKind::right_neighbour : LinkKind::left_neighbour;
      }
      add(end_of(link, piece, polylines), static_cast<std::int64_t>(kind));
    }
  }
}

}  // namespace

void write_links(const Sample& sample, const ChosenPolylines& polylines) {
  const Keys& keys = sample.keys;
  if (!sample.record.has(keys.links)) return;
  static thread_local std::vector<RowLink> scratch;
  std::vector<RowLink>& links = scratch;
  find_links(sample, polylines, links);

  const std::size_t room = keys.link_axis.resize(sample.record, links.size());
  if (links.size() > room) {
    fail_input("it has {} links, and scene.map.links leaves room for {}; write a greater number there", links.size(),
               room);
  }
  std::int64_t* const from = keys.map_links.in(sample.record);
  std::int64_t* const to = from + room;
  std::int64_t* const kinds = keys.map_link_kinds.in(sample.record);
  for (std::size_t i = 0; i < links.size(); ++i) {
    from[i] = links[i].from;
    to[i] = links[i].to;
    kinds[i] = links[i].kind;
  }
  std::fill(from + links.size(), from + room, -1);
  std::fill(to + links.size(), to + room, -1);
}

}  // namespace rasterfeed::scene
