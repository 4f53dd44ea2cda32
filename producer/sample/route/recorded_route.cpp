#include "producer/sample/route/recorded_route.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "producer/sample/route/matched_route.h"
#include "producer/sample/world/store_reader.h"

namespace rasterfeed::routing {
namespace {

/// A subject that is still off the lanes gets their route once it is this near.
constexpr double joining_metres = 6;

/// A thread's latest matches. They are a pure function of their key, so no sample depends on what is cached.
class MatchCache {
 public:
  /// The result is valid until the next call.
  const MatchedRoute& find(const StoreReader& reader, Rows frames, std::uint32_t track, LaneGraph& graph) {
    const Key key{reader.serial(), frames.begin, frames.end, track};
    if (const auto known = matches_.find(key); known != matches_.end()) return known->second;
    if (bytes_ > most_bytes) {
      matches_.clear();
      bytes_ = 0;
    }
    path_.read(reader.recording(frames), track);
    const MatchedRoute& matched = matches_.try_emplace(key, path_, graph).first->second;
    bytes_ += matched.bytes() + 2 * sizeof key;
    return matched;
  }

 private:
  using Key = std::tuple<std::uint64_t, std::uint64_t, std::uint64_t, std::uint32_t>;
  static constexpr std::size_t most_bytes = 8 << 20;

  std::map<Key, MatchedRoute> matches_;
  std::size_t bytes_ = 0;
  RecordedPath path_;
};

/// Builds a piece's line, up to at least `metres` if it is that long. Returns whether the route goes on beyond that.
///
/// A route that ended with its recording would tell how fast the subject drove, and whether it stopped at a light. So
/// it goes on as straight as the map allows.
bool build_piece(const MatchedRoute::Piece& piece, double metres, LaneGraph& graph, RouteLine& route) {
  static thread_local std::vector<Leg> legs;
  legs.clear();
  const auto find_next = [&]() -> std::optional<Leg> {
    if (legs.size() < piece.legs.size()) return piece.legs[legs.size()];
    if (!piece.is_open || legs.size() >= most_legs) return std::nullopt;
    const Lane& lane = graph[legs.back().lane];
    const std::span<const std::uint32_t> successors = graph.successors(lane.row);
    if (successors.empty()) return std::nullopt;
    const std::uint32_t next =
        std::ranges::min(successors, {}, [&](std::uint32_t row) { return cost_of_going_on(lane, graph[row]); });
    return Leg{next, 0, graph[next].line.length()};
  };
  double length = 0;
  std::optional<Leg> next;
  while ((next = find_next()) && length < metres + RouteLine::longest_glide) {
    legs.push_back(*next);
    length += next->to - next->from;
  }
  route.build(legs, graph);
  return next.has_value();
}

}  // namespace

std::optional<double> follow_recorded_route(const World& world, const Subject& subject, double metres, LaneGraph& graph,
                                            RouteLine& route) {
  const StoreReader* const reader = world.scene().reader;
  if (reader == nullptr || graph.map().size() == 0) return std::nullopt;
  static thread_local MatchCache cache;
  const std::uint64_t frame_row = world.scene().first_frame_row + subject.frame;
  const MatchedRoute& matched = cache.find(*reader, reader->frames_for_route(frame_row), subject.track, graph);
  if (matched.pieces.empty()) return std::nullopt;

  using Mark = MatchedRoute::Mark;
  using Piece = MatchedRoute::Piece;
  const std::span<const Mark> marks = matched.marks;
  const std::size_t now =
      std::ranges::upper_bound(marks.subspan(1), frame_row, {}, &Mark::frame_row) - marks.subspan(1).begin();
  const double moved = norm(subject.state.position - marks[now].position);
  const auto locate_on = [&](const Piece& piece) {
    const double expected = marks[std::clamp(now, piece.first_mark, piece.last_mark)].metres;
    // A subject that a policy drives may be ahead of the recording, and on a winding route by more than it looks.
    for (double wanted = expected + 3 * std::min(moved, 2000.0) + metres + 10;;) {
      const bool goes_on = build_piece(piece, wanted, graph, route);
      const MeasuredLine::Place place =
          route.line().locate(subject.state.position, direction_of(subject.state.yaw), expected);
      if (!goes_on || place.metres + metres <= wanted) return place;
      wanted = place.metres + metres + 10;
    }
  };

  if (moved > RecordedPath::most_straying + 1) {
    // The frame says little about a subject that has been moved, so it takes the nearest piece.
    if (matched.pieces.size() == 1) return locate_on(matched.pieces[0]).metres;
    return locate_on(
               *std::ranges::min_element(matched.pieces, {}, [&](const Piece& one) { return locate_on(one).cost; }))
        .metres;
  }
  const auto piece =
      std::ranges::find_if(matched.pieces, [now](const Piece& one) { return one.is_open || one.last_mark >= now; });
  if (piece == matched.pieces.end()) return std::nullopt;
  const MeasuredLine::Place place = locate_on(*piece);
  return now >= piece->first_mark || place.distance <= joining_metres ? std::optional(place.metres) : std::nullopt;
}

}  // namespace rasterfeed::routing
