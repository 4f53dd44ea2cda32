// Writes the lane graph. The map links lanes, and a sample links the pieces of their centre lines.
#include <algorithm>

#include "formats/scene/writers.h"

namespace rasterfeed::scene {
namespace {

struct RowLink {
  std::uint32_t from, to;
  std::int64_t kind;
};

Point middle_of(const Piece& piece) {
  const std::size_t before = (piece.count - 1) / 2;
  const std::size_t after = piece.count / 2;
  const Polyline& line = piece.points;
  return {(line.x[before] + line.x[after]) / 2, (line.y[before] + line.y[after]) / 2};
}

class LinkFinder {
 public:
  void find(const Sample& sample, const ChosenPolylines& polylines) {
    polylines_ = &polylines;
    links.clear();
    middles_.resize(polylines.size());
    for (std::size_t row = 0; row < polylines.size(); ++row) middles_[row] = middle_of(polylines[row]);
    for (std::uint32_t row = 0; row < polylines.size(); ++row) {
      const std::uint32_t lane = polylines.line_at(row).feature;
      const std::uint32_t number = polylines.number_at(row);
      const Rows own = polylines.cut().centre_of(lane);
      if (number < own.begin || number >= own.end) continue;
      const auto add = [&](std::uint32_t end, std::int64_t kind) {
        if (end != ChosenPolylines::no_row) links.push_back({row, end, kind});
      };
      if (number + 1 < own.end) add(polylines.row_of(number + 1), next_piece_link);
      for (const Link& link : polylines.cut().lane_links_of(lane)) {
        LinkKind kind = link.kind;
        if (sample.frame.is_mirrored && kind >= LinkKind::left_neighbour) {
          kind = kind == LinkKind::left_neighbour ? LinkKind::right_neighbour : LinkKind::left_neighbour;
        }
        add(end_of(link, row, own), static_cast<std::int64_t>(kind));
      }
    }
  }

  std::vector<RowLink> links;

 private:
  /// The row that a link of this row's lane leads to. There is none if the link is another piece's, or leaves the
  /// sample.
  std::uint32_t end_of(const Link& link, std::uint32_t row, Rows own) const {
    constexpr std::uint32_t none = ChosenPolylines::no_row;
    const Rows others = polylines_->cut().centre_of(link.target);
    const std::uint32_t number = polylines_->number_at(row);
    if (others.size() == 0) return none;
    if (link.kind == LinkKind::successor) return number + 1 == own.end ? polylines_->row_of(others.begin) : none;
    if (link.kind == LinkKind::predecessor) return number == own.begin ? polylines_->row_of(others.end - 1) : none;
    // Waymo says along which stretch two lanes are neighbours.
    const Piece& piece = (*polylines_)[row];
    const bool is_elsewhere =
        link.first >= 0 && link.last >= link.first && own.size() > 1 &&
        (piece.last_source < std::uint32_t(link.first) || piece.first_source > std::uint32_t(link.last));
    return is_elsewhere ? none : row_beside(row, others);
  }

  /// The row of the chosen piece that lies most nearly beside this one.
  std::uint32_t row_beside(std::uint32_t row, Rows others) const {
    if (others.size() == 1) return polylines_->row_of(others.begin);
    const Point middle = middles_[row];
    std::uint32_t nearest = ChosenPolylines::no_row;
    double least = HUGE_VAL;
    for (const std::uint32_t other : polylines_->rows_of(others)) {
      if (other == ChosenPolylines::no_row) continue;
      const auto [x, y] = middles_[other];
      const double squared_distance = (x - middle.x) * (x - middle.x) + (y - middle.y) * (y - middle.y);
      nearest = squared_distance < least ? other : nearest;
      least = std::min(least, squared_distance);
    }
    return nearest;
  }

  const ChosenPolylines* polylines_ = nullptr;
  std::vector<Point> middles_;  ///< By row.
};

}  // namespace

void write_links(const Sample& sample, const ChosenPolylines& polylines) {
  const Keys& keys = sample.keys;
  if (!sample.record.has(keys.links)) return;
  // A local, because each use of a thread_local in a shared library is a call.
  static thread_local LinkFinder spare;
  LinkFinder finder = std::move(spare);
  finder.find(sample, polylines);
  const std::span<const RowLink> links = finder.links;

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
  spare = std::move(finder);
}

}  // namespace rasterfeed::scene
