#include "demo/streets.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

namespace rasterfeed::demo {
namespace {

constexpr int kGrid = 6;  // junctions along each side
constexpr std::array<double, kGrid> kColumns{-205, -125, -45, 45, 120, 205}, kRows{-185, -110, -35, 40, 115, 185};
constexpr std::array<int, kGrid> kColumnLanes{1, 1, 2, 1, 2, 1}, kRowLanes{1, 2, 1, 2, 1, 1};  // in each direction
constexpr Vec kCentre{620, -430};

constexpr double kLaneWidth = 3.5;
constexpr double kCornerRadius = 8;
constexpr double kCrosswalkFrom = 0.7, kCrosswalkTo = 3.7;  // metres past the stop line
constexpr double kWalkingLimit = 2;

constexpr double kGreen = 10, kYellow = 2.5, kCycle = 28;  // seconds; both roads have red for the rest of a half

/// Bends the square grid smoothly, so that streets curve but still meet at nearly right angles.
Vec place(Vec grid) {
  return kCentre + Vec{grid.x + 17 * std::sin(grid.y / 62 + 0.6) - 0.2 * grid.y,
                       grid.y + 15 * std::sin(grid.x / 70 + 2.4) + 0.2 * grid.x};
}

std::vector<Point> on_ground(const std::vector<Vec>& points) {
  std::vector<Point> result;
  result.reserve(points.size());
  for (const Vec p : points) result.push_back({p.x, p.y, 0});
  return result;
}

/// One road as a junction sees it. Lanes are listed from the middle of the road outwards.
struct Arm {
  Pose stop;  // the middle of the road at the stop line, facing the junction
  std::vector<int> lanes_in, lanes_out;
  int sidewalk_in = kNone, sidewalk_out = kNone;
};

/// The roads to the east, north, west and south. The next index is a right turn for one who comes in.
using Junction = std::array<std::optional<Arm>, 4>;

int next_arm(const Junction& arms, int index) {
  do {
    index = (index + 1) % 4;
  } while (!arms[index]);
  return index;
}

class Builder {
 public:
  Streets build(Random& random) && {
    streets_.centre = kCentre;
    for (int row = 0; row < kGrid; ++row) {
      for (int column = 0; column < kGrid; ++column) {
        // Two gaps give T junctions in the middle of the town too.
        if (column + 1 < kGrid && !(column == 2 && row == 4)) add_road(column, row, 0);
        if (row + 1 < kGrid && !(column == 3 && row == 1)) add_road(column, row, 1);
      }
    }
    for (const auto& row : junctions_) {
      for (const Junction& junction : row) add_junction(junction, random.between(0, kCycle));
    }
    return std::move(streets_);
  }

 private:
  Link& link(int index) { return streets_.links[index]; }
  int link_count() const { return static_cast<int>(streets_.links.size()); }
  Pose start_of(int index) { return link(index).path.pose(0); }
  Pose end_of(int index) { return link(index).path.pose(link(index).path.length()); }

  int add_link(Link::Kind kind, Path path, double speed_limit, int light = kNone) {
    streets_.links.push_back({kind, std::move(path), speed_limit, light, {}, {}});
    return link_count() - 1;
  }

  /// The map's lane for a link. The reference is valid until the next one is added.
  Lane& add_map_lane(int index) {
    const Path& middle = link(index).path;
    lane_of_link_[index] = streets_.map.lanes.size();
    Lane lane{fmt::format("lane{}", streets_.map.lanes.size()),
              on_ground(middle.shifted(-kLaneWidth / 2).points()),
              on_ground(middle.shifted(kLaneWidth / 2).points()),
              {}};
    if (link(index).light != kNone) {
      const Light& light = streets_.lights[link(index).light];
      lane.controls.assign(light.face_ids.begin(), light.face_ids.end());
      lane.controls.push_back(light.id);
    }
    return streets_.map.lanes.emplace_back(std::move(lane));
  }
  Lane& map_lane(int index) { return streets_.map.lanes[lane_of_link_.at(index)]; }

  /// The road from a junction to its neighbour in the east (`direction` 0) or the north (1).
  void add_road(int column, int row, int direction) {
    const bool east = direction == 0;
    const int far_column = column + (east ? 1 : 0), far_row = row + (east ? 0 : 1);
    const Vec from{kColumns[column], kRows[row]}, to{kColumns[far_column], kRows[far_row]};
    constexpr int kSteps = 80;
    std::vector<Vec> points;
    for (int i = 0; i <= kSteps; ++i) points.push_back(place(from + (to - from) * (1.0 * i / kSteps)));
    const Path whole(std::move(points));

    const auto setback = [&](int c, int r) {
      return (east ? kColumnLanes[c] : kRowLanes[r]) * kLaneWidth + kCornerRadius;
    };
    const Path middle = whole.part(setback(column, row), whole.length() - setback(far_column, far_row));
    const int lanes = east ? kRowLanes[row] : kColumnLanes[column];
    Arm& near = junctions_[row][column][direction].emplace();
    Arm& far = junctions_[far_row][far_column][direction + 2].emplace();
    add_road_side(middle, lanes, near, far);
    add_road_side(middle.reversed(), lanes, far, near);
  }

  void add_road_side(const Path& middle, int lanes, Arm& from, Arm& to) {
    const double length = middle.length(), edge = lanes * kLaneWidth;
    to.stop = middle.pose(length);
    for (int i = 0; i < lanes; ++i) {
      const int lane = add_link(Link::Kind::lane, middle.shifted((i + 0.5) * kLaneWidth), lanes > 1 ? 14 : 11);
      Lane& mapped = add_map_lane(lane);
      mapped.speed_limit = static_cast<float>(link(lane).speed_limit);
      mapped.left_marking = i == 0 ? Marking::double_solid_yellow : Marking::broken_white;
      mapped.right_marking = i + 1 == lanes ? Marking::curb : Marking::broken_white;
      if (i > 0) {
        mapped.left_neighbour = map_lane(lane - 1).id;
        map_lane(lane - 1).right_neighbour = mapped.id;
      }
      from.lanes_out.push_back(lane);
      to.lanes_in.push_back(lane);
    }
    if (lanes == 1) streets_.parking.push_back(middle.part(9, length - 9, edge + 1.3));

    // The sidewalk runs behind the parked cars, and comes to the kerb at the crosswalks.
    constexpr double kOverhang = (kCrosswalkFrom + kCrosswalkTo) / 2;
    std::vector<Vec> walk = middle.part(4, length - 4, edge + 3.4).points();
    walk.insert(walk.begin(), middle.pose(-kOverhang).beside(edge + 1));
    walk.push_back(middle.pose(length + kOverhang).beside(edge + 1));
    from.sidewalk_out = to.sidewalk_in = add_link(Link::Kind::sidewalk, Path(std::move(walk)), kWalkingLimit);
  }

  int add_light(Vec position, double offset) {
    Light light{fmt::format("light{}", streets_.lights.size()), {}, position, offset};
    constexpr std::array kNames{"red", "yellow", "green"};
    for (std::size_t i = 0; i < kNames.size(); ++i) {
      light.face_ids[i] = fmt::format("{}{}", kNames[i], streets_.lights.size());
      streets_.map.faces.push_back({light.face_ids[i], static_cast<Colour>(i)});
    }
    streets_.map.lights.push_back({light.id, {light.face_ids.begin(), light.face_ids.end()}});
    streets_.lights.push_back(std::move(light));
    return static_cast<int>(streets_.lights.size()) - 1;
  }

  void add_junction(const Junction& arms, double offset) {
    const bool signalled = std::ranges::count_if(arms, [](const auto& arm) { return arm.has_value(); }) > 2;
    std::array lights{kNone, kNone, kNone, kNone};
    for (int i = 0; i < 4; ++i) {
      if (signalled && arms[i]) lights[i] = add_light(arms[i]->stop.position, offset + (i % 2) * kCycle / 2);
    }
    const int first = link_count();
    for (int i = 0; i < 4; ++i) {
      if (arms[i]) add_turns(arms, i, lights[i]);
    }
    for (int i = 0; i < 4; ++i) {
      if (arms[i]) add_corner(*arms[i], *arms[next_arm(arms, i)]);
    }
    for (int i = 0; i < 4; ++i) {
      if (!signalled || !arms[i]) continue;
      const int crossed = next_arm(arms, i);
      // Pedestrians cross with the traffic that runs beside them.
      const int beside = (crossed + (arms[(crossed + 1) % 4] ? 1 : 3)) % 4;
      add_crossing(*arms[crossed], corner_after(*arms[i]), lights[beside]);
    }
    find_conflicts(first);
  }

  void add_turns(const Junction& arms, int index, int light) {
    const std::vector<int>& in = arms[index]->lanes_in;
    const auto &right = arms[(index + 1) % 4], &ahead = arms[(index + 2) % 4], &left = arms[(index + 3) % 4];
    if (right) add_turn(in.back(), right->lanes_out.back(), 5, light);
    if (left) add_turn(in.front(), left->lanes_out.front(), 6.5, light);
    if (!ahead) return;
    for (std::size_t i = 0; i < in.size(); ++i) add_turn(in[i], ahead->lanes_out[i], link(in[i]).speed_limit, light);
  }

  void add_turn(int from, int to, double speed_limit, int light) {
    const int turn = add_link(Link::Kind::turn, Path::bend(end_of(from), start_of(to)), speed_limit, light);
    Lane& mapped = add_map_lane(turn);
    mapped.in_junction = true;
    mapped.left_marking = mapped.right_marking = Marking::none;
    mapped.successors = {map_lane(to).id};
    map_lane(from).successors.push_back(mapped.id);
    link(from).next.push_back(turn);
    link(turn).next.push_back(to);
  }

  /// Leads an arm's sidewalk round to the next road on its right.
  void add_corner(const Arm& from, const Arm& to) {
    const Pose start{end_of(from.sidewalk_in).position, from.stop.heading};
    const Pose end{start_of(to.sidewalk_out).position, to.stop.heading * -1};
    const int corner = add_link(Link::Kind::corner, Path::bend(start, end), kWalkingLimit);
    link(from.sidewalk_in).next.push_back(corner);
    link(corner).next.push_back(to.sidewalk_out);
  }

  int corner_after(const Arm& arm) { return link(arm.sidewalk_in).next.front(); }

  void add_crossing(const Arm& arm, int from_corner, int light) {
    const Path across({start_of(arm.sidewalk_out).position, end_of(arm.sidewalk_in).position});
    const int crossing = add_link(Link::Kind::crossing, across.part(0, across.length()), kWalkingLimit, light);
    link(from_corner).next.push_back(crossing);
    link(crossing).next.push_back(corner_after(arm));

    const Vec side = right_of(arm.stop.heading) * (static_cast<double>(arm.lanes_in.size()) * kLaneWidth + 0.5);
    const Vec near = arm.stop.position + arm.stop.heading * kCrosswalkFrom;
    const Vec far = arm.stop.position + arm.stop.heading * kCrosswalkTo;
    streets_.map.crosswalks.push_back({fmt::format("crosswalk{}", streets_.map.crosswalks.size()),
                                       on_ground({near - side, near + side, far + side, far - side})});
  }

  /// Among the links from `first` on, which are those of one junction.
  void find_conflicts(int first) {
    for (int a = first; a < link_count(); ++a) {
      if (link(a).kind != Link::Kind::turn) continue;
      for (int b = a + 1; b < link_count(); ++b) {
        // Turns out of one lane need no rule: their vehicles follow each other.
        const bool same_lane = norm(start_of(a).position - start_of(b).position) < 0.1;
        if (link(b).kind == Link::Kind::corner || same_lane || !link(a).path.passes_within(3, link(b).path)) continue;
        link(a).conflicts.push_back(b);
        link(b).conflicts.push_back(a);
      }
    }
  }

  Streets streets_;
  std::map<int, std::size_t> lane_of_link_;
  std::array<std::array<Junction, kGrid>, kGrid> junctions_;
};

}  // namespace

Colour Light::colour(double time) const {
  const double phase = std::fmod(time + offset, kCycle);
  if (phase < kGreen) return Colour::green;
  return phase < kGreen + kYellow ? Colour::yellow : Colour::red;
}

Streets make_streets(Random& random) { return Builder().build(random); }

}  // namespace rasterfeed::demo
