#include "demo/map_writer.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <numbers>
#include <protozero/pbf_writer.hpp>
#include <span>

#include "common/base/fail.h"

namespace rasterfeed::demo {
namespace {

using protozero::pbf_writer;

// Field numbers of Lyft's map messages.
constexpr int kFragmentName = 1, kFragmentElements = 2;
constexpr int kId = 1, kElement = 2;
constexpr int kSegment = 1, kLane = 3, kControl = 4, kJunction = 5;
constexpr int kSpeedLimit = 9, kIsNonTrivial = 4;
constexpr int kGeoFrame = 2, kOrigin = 1, kLatitude = 1, kLongitude = 2;
constexpr int kLeftBoundary = 3, kRightBoundary = 4, kLaneControls = 8, kBoundaryX = 1, kDivider = 4;
constexpr int kParent = 1, kLanesAhead = 5, kLeftNeighbour = 6, kRightNeighbour = 7;
constexpr int kTrafficLight = 29, kLightFaces = 3;
constexpr int kControlX = 3, kFlashingRed = 10, kRedFace = 11, kYellowFace = 12, kGreenFace = 13, kCrosswalk = 16;

constexpr double kDegree = std::numbers::pi / 180;
constexpr double kEquatorRadius = 6378137, kPoleRadius = 6356752.31424518;  // WGS 84

// The world's origin, and the angle from east to its x axis.
constexpr double kWorldLatitude = 48.5, kWorldLongitude = 9.25, kWorldTurn = 25 * kDegree;

double dot(const Point& a, const Point& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

/// An east-north-up frame on the ellipsoid, in earth-centred coordinates.
struct GeoFrame {
  GeoFrame(double latitude, double longitude)
      : latitude_e7(static_cast<std::int32_t>(std::lround(latitude * 1e7))),
        longitude_e7(static_cast<std::int32_t>(std::lround(longitude * 1e7))) {
    const double lat = latitude_e7 / 1e7 * kDegree, lon = longitude_e7 / 1e7 * kDegree;
    const Point up{std::cos(lat) * std::cos(lon), std::cos(lat) * std::sin(lon), std::sin(lat)};
    axes = {Point{-std::sin(lon), std::cos(lon), 0},
            Point{-std::sin(lat) * std::cos(lon), -std::sin(lat) * std::sin(lon), std::cos(lat)}, up};
    const double scale = std::hypot(kEquatorRadius * std::cos(lat), kPoleRadius * std::sin(lat));
    const double across = kEquatorRadius * kEquatorRadius / scale, along = kPoleRadius * kPoleRadius / scale;
    origin = {across * up[0], across * up[1], along * up[2]};
  }

  std::int32_t latitude_e7, longitude_e7;
  Point origin{};
  std::array<Point, 3> axes{};
};

using Matrix = std::array<std::array<double, 4>, 4>;

const Matrix& world_to_ecef() {
  static const Matrix matrix = [] {
    const GeoFrame frame(kWorldLatitude, kWorldLongitude);
    const auto& [east, north, up] = frame.axes;
    const double c = std::cos(kWorldTurn), s = std::sin(kWorldTurn);
    Matrix rows{};
    for (int i = 0; i < 3; ++i) {
      rows[i] = {c * east[i] + s * north[i], c * north[i] - s * east[i], up[i], frame.origin[i]};
    }
    rows[3][3] = 1;
    return rows;
  }();
  return matrix;
}

Point to_ecef(const Point& world) {
  // The limit keeps every delta within the format's 32 bits.
  if (!(dot(world, world) < 1e12)) {
    fail_input("the map point ({}, {}, {}) is not within 1,000 km of the origin", world[0], world[1], world[2]);
  }
  Point ecef{};
  for (int i = 0; i < 3; ++i) {
    const auto& row = world_to_ecef()[i];
    ecef[i] = dot({row[0], row[1], row[2]}, world) + row[3];
  }
  return ecef;
}

/// As in Lyft's map, each element has its own frame, near its points.
GeoFrame add_geo_frame(pbf_writer& parent, std::span<const Point> points) {
  const auto [x, y, z] = to_ecef(points.empty() ? Point{} : points.front());
  const double squash = kPoleRadius * kPoleRadius / (kEquatorRadius * kEquatorRadius);
  const GeoFrame frame(std::atan2(z, squash * std::hypot(x, y)) / kDegree, std::atan2(y, x) / kDegree);
  pbf_writer message(parent, kGeoFrame);
  pbf_writer origin(message, kOrigin);
  origin.add_sfixed32(kLatitude, frame.latitude_e7);
  origin.add_sfixed32(kLongitude, frame.longitude_e7);
  return frame;
}

/// Writes the fields `x_field`, `x_field + 1` and `x_field + 2`.
void add_deltas(pbf_writer& parent, int x_field, const GeoFrame& frame, std::span<const Point> points) {
  for (int axis = 0; axis < 3; ++axis) {
    std::vector<std::int32_t> deltas;
    long previous = 0;
    for (const Point& point : points) {
      Point offset = to_ecef(point);
      for (int i = 0; i < 3; ++i) offset[i] -= frame.origin[i];
      // Rounding the position, not the step, keeps errors from adding up.
      const long centimetres = std::lround(dot(offset, frame.axes[axis]) * 100);
      deltas.push_back(static_cast<std::int32_t>(centimetres - previous));
      previous = centimetres;
    }
    parent.add_packed_sint32(x_field + axis, deltas.begin(), deltas.end());
  }
}

void add_id(pbf_writer& parent, int field, const std::string& id) { pbf_writer(parent, field).add_bytes(kId, id); }

/// protozero drops a nested writer that stays empty, but here the field's presence is the information.
void add_empty_message(pbf_writer& parent, int field) { parent.add_message(field, "", 0); }

template <typename Fill>
void add_element(pbf_writer& fragment, const std::string& id, int kind, const Fill& fill) {
  pbf_writer map_element(fragment, kFragmentElements);
  add_id(map_element, kId, id);
  pbf_writer element(map_element, kElement);
  pbf_writer body(element, kind);
  fill(body);
}

void add_boundary(pbf_writer& lane, int field, const GeoFrame& frame, std::span<const Point> points, Marking marking) {
  pbf_writer boundary(lane, field);
  add_deltas(boundary, kBoundaryX, frame, points);
  if (marking != Marking::unknown) boundary.add_enum(kDivider, static_cast<int>(marking));
}

/// A lane's speed limit, and whether it lies in a junction, belong to its parent. Here each lane has its own.
void add_lane(pbf_writer& fragment, const Lane& lane) {
  const std::string parent = "parent of " + lane.id;
  add_element(fragment, lane.id, kLane, [&](pbf_writer& body) {
    const GeoFrame frame = add_geo_frame(body, lane.left);
    add_boundary(body, kLeftBoundary, frame, lane.left, lane.left_marking);
    add_boundary(body, kRightBoundary, frame, lane.right, lane.right_marking);
    for (const std::string& id : lane.controls) add_id(body, kLaneControls, id);
    for (const std::string& id : lane.successors) add_id(body, kLanesAhead, id);
    if (!lane.left_neighbour.empty()) add_id(body, kLeftNeighbour, lane.left_neighbour);
    if (!lane.right_neighbour.empty()) add_id(body, kRightNeighbour, lane.right_neighbour);
    if (lane.in_junction || lane.speed_limit > 0) add_id(body, kParent, parent);
  });
  if (lane.in_junction) {
    add_element(fragment, parent, kJunction, [](pbf_writer& body) { body.add_bool(kIsNonTrivial, true); });
  } else if (lane.speed_limit > 0) {
    add_element(fragment, parent, kSegment, [&](pbf_writer& body) { body.add_float(kSpeedLimit, lane.speed_limit); });
  }
}

int face_field(Colour colour) {
  // In the order of `Colour`. For a flashing face l5kit has no colour.
  return std::array{kRedFace, kYellowFace, kGreenFace, kFlashingRed}.at(static_cast<std::size_t>(colour));
}

std::string encode(const Map& map) {
  std::string bytes;
  pbf_writer fragment(bytes);
  fragment.add_string(kFragmentName, "rasterfeed demo");
  for (const Lane& lane : map.lanes) add_lane(fragment, lane);
  for (const Crosswalk& crosswalk : map.crosswalks) {
    add_element(fragment, crosswalk.id, kControl, [&](pbf_writer& body) {
      add_deltas(body, kControlX, add_geo_frame(body, crosswalk.points), crosswalk.points);
      add_empty_message(body, kCrosswalk);
    });
  }
  for (const Face& face : map.faces) {
    add_element(fragment, face.id, kControl,
                [&](pbf_writer& body) { add_empty_message(body, face_field(face.colour)); });
  }
  for (const TrafficLight& light : map.lights) {
    add_element(fragment, light.id, kControl, [&](pbf_writer& body) {
      pbf_writer faces(body, kTrafficLight);
      for (const std::string& id : light.faces) add_id(faces, kLightFaces, id);
    });
  }
  return bytes;
}

}  // namespace

void write_map(const fs::path& data_root, const Map& map) {
  make_folders(data_root / "semantic_map");
  write_file(data_root / "semantic_map" / "semantic_map.pb", encode(map));
  write_file(data_root / "meta.json", nlohmann::json{{"world_to_ecef", world_to_ecef()}}.dump(4) + "\n");
}

}  // namespace rasterfeed::demo
