#include <cmath>
#include <numbers>
#include <random>

#include "producer/sources/formats/tfrecord.h"
#include "producer/sources/scenario/logs.h"
#include "producer/sources/scenario/outlines.h"
#include "tests/support/streams.h"

namespace rasterfeed::test {
namespace {

/// Half-metre steps, on curves down to that radius.
Outline winding_line(unsigned seed, double least_radius) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<double> any_turn(-0.5 / least_radius, 0.5 / least_radius);
  Outline line = {{4000, -7000}};
  double heading = 0;
  double turn = 0;
  for (unsigned step = 0, steps = 200 + random() % 200; step < steps; ++step) {
    if (step % 30 == 0) turn = random() % 2 == 0 ? 0 : any_turn(random);
    heading += turn;
    line.push_back({line.back().x + std::cos(heading) / 2, line.back().y + std::sin(heading) / 2});
  }
  return line;
}

double distance_to(const Outline& line, Point point) {
  double least = INFINITY;
  for (std::size_t i = 1; i < line.size(); ++i) {
    const double dx = line[i].x - line[i - 1].x;
    const double dy = line[i].y - line[i - 1].y;
    const double x = point.x - line[i - 1].x;
    const double y = point.y - line[i - 1].y;
    const double share = std::clamp((x * dx + y * dy) / (dx * dx + dy * dy), 0.0, 1.0);
    least = std::min(least, std::hypot(x - share * dx, y - share * dy));
  }
  return least;
}

TEST(Outlines, OfALineAreFewPointsInJoinedPiecesWithinTheTolerance) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    const Outline line = winding_line(seed, 5);
    Outline joined = {line[0]};
    for (const Outline& piece : outlines_of({.kind = ShapeKind::road_edge, .points = line})) {
      EXPECT_EQ(piece.front(), joined.back());
      EXPECT_LT(std::hypot(piece.back().x - piece[0].x, piece.back().y - piece[0].y), piece_metres + 1);
      joined.insert(joined.end(), piece.begin() + 1, piece.end());
    }
    EXPECT_LT(joined.size(), line.size() / 3);
    for (const Point point : line) ASSERT_LE(distance_to(joined, point), 0.05) << seed;
  }
}

TEST(Outlines, OfALongLaneFollowItsCurves) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    const Outline left = winding_line(seed, 10);
    const Outline right = winding_line(seed + 100, 10);
    Outline stored_left = {left[0]};
    Outline stored_right = {right[0]};
    for (const Outline& piece : outlines_of({.points = left, .right = right})) {
      ASSERT_EQ(piece.size(), 2 * boundary_points);
      stored_left.insert(stored_left.end(), piece.begin() + 1, piece.begin() + boundary_points);
      stored_right.insert(stored_right.end(), piece.rbegin() + 1, piece.rbegin() + boundary_points);
    }
    for (const Point point : left) ASSERT_LE(distance_to(stored_left, point), 0.06) << seed;
    for (const Point point : right) ASSERT_LE(distance_to(stored_right, point), 0.06) << seed;
  }
}

/// A lane that follows the line, 3 m wide.
ScenarioShape lane_along(const Outline& line) {
  ScenarioShape lane;
  for (std::size_t i = 1; i < line.size(); ++i) {
    const double heading = std::atan2(line[i].y - line[i - 1].y, line[i].x - line[i - 1].x);
    const Point to_left{-1.5 * std::sin(heading), 1.5 * std::cos(heading)};
    lane.points.push_back({line[i].x + to_left.x, line[i].y + to_left.y});
    if (i % 3 == 1) lane.right.push_back({line[i].x - to_left.x, line[i].y - to_left.y});
  }
  return lane;
}

Outline arc(double radius, double degrees) {
  Outline line;
  for (int step = -1; step <= 30; ++step) {
    const double angle = degrees * std::numbers::pi / 180 * step / 30;
    line.push_back({400'000 + radius * std::cos(angle), radius * std::sin(angle)});
  }
  return line;
}

TEST(Outlines, OfALaneGetBackWhicheverBoundaryWasReversed) {
  std::vector<Outline> lines = {arc(50, 0.2), arc(2, 180), arc(2, -200), arc(10, 360)};
  for (unsigned seed = 0; seed < 20; ++seed) lines.push_back(winding_line(seed, 10));
  for (const Outline& line : lines) {
    const ScenarioShape sound = lane_along(line);
    EXPECT_FALSE(has_opposed_boundaries(sound));
    EXPECT_FALSE(has_opposed_boundaries({.points = sound.right, .right = sound.points}));
    EXPECT_FALSE(has_opposed_boundaries({.points = sound.points, .right = {sound.right[0], sound.right[0]}}));
    for (const auto boundary : {&ScenarioShape::points, &ScenarioShape::right}) {
      ScenarioShape opposed = sound;
      std::ranges::reverse(opposed.*boundary);
      ASSERT_TRUE(has_opposed_boundaries(opposed));
      EXPECT_EQ(outlines_of(with_one_boundary_turned(opposed)), outlines_of(sound));
    }
  }
}

TEST(TfRecord, ChecksumIsCrc32c) { EXPECT_EQ(tfrecord::crc32c("123456789"), 0xe3069283); }

using Scenarios = Sandbox;

TEST_F(Scenarios, AreChosenNamedAndShareARepeatedMap) {
  const auto track = [](const char* name, TrackRole role) {
    return ScenarioTrack{name, AgentClass::car, role, {0, 1}, {{0, 0, 0, 4, 2, 1}, {1, 0, 0, 4, 2, 1}}};
  };
  Scenario scenario{
      .name = "",
      .timestamps = {0, 100},
      .present = 0,
      .ego_track = 1,
      .tracks = {track("9", TrackRole::focal), track("AV", TrackRole::context), track("09", TrackRole::scored)}};
  LogsWriter writer(data, "logs");
  for (const auto& [name, end] : {std::pair{"first", 5.0}, {"second", 5.0}, {"third", 6.0}}) {
    scenario.name = name;
    scenario.features = {{.feature = {.kind = FeatureKind::road_line}, .parts = {{.points = {{0, 0}, {end, 0}}}}}};
    writer.append(ScenarioRows(scenario, LogsWriter::conversion));
  }
  writer.finish();
  EXPECT_TRUE(std::ranges::equal(Scenes(data / "scenes").scene_map.all(), std::array{0U, 0U, 1U}));

  const Source source{.path = data};
  EXPECT_EQ(Dataset::agents(source).size(), 6);
  EXPECT_EQ(Dataset::agents(source, {.tracks = Tracks::focal}).size(), 3);
  EXPECT_EQ(Dataset::agents(source, {.min_present_future = 2}).size(), 0);
  const Dataset all = Dataset::agents(source, {.tracks = Tracks::all});
  EXPECT_EQ(values_of<std::int64_t>(whole_batch(all.subset({6, 7, 8}))["track_id"]),
            (std::vector<std::int64_t>{9, 10, 11}));
  EXPECT_EQ(all.scenario_id(all.info(8).scene_index), "third");
  EXPECT_EQ(all.original_track_id(2, 11), "09");
  EXPECT_EQ(all.original_track_id(2, -1), "AV");
  EXPECT_TRUE(refuses([&] { all.scenario_id(3); }, "no scene 3", ErrorKind::index));
}

}  // namespace
}  // namespace rasterfeed::test
