#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

// A Lyft recording and its map as plain values. Nothing here is checked, so that tests can build damaged ones.
namespace rasterfeed::demo {

/// Positions in `Agent::label_probabilities`.
namespace label {
inline constexpr std::size_t unknown = 1, car = 3, bus = 6, cyclist = 12, pedestrian = 14;
}  // namespace label

struct Agent {
  std::array<double, 2> centroid{};
  std::array<float, 3> extent{};
  float yaw = 0;
  std::array<float, 2> velocity{};
  std::uint64_t track_id = 0;
  std::array<float, 17> label_probabilities{};
};

struct LightFace {
  std::string face_id;
  std::string traffic_light_id;
  std::array<float, 3> status{};  ///< Active, inactive, unknown.
};

struct Frame {
  std::int64_t timestamp = 0;  ///< Nanoseconds.
  std::array<double, 3> ego_translation{};
  std::array<double, 9> ego_rotation{1, 0, 0, 0, 1, 0, 0, 0, 1};  ///< Row by row.
  std::vector<Agent> agents;
  std::vector<LightFace> faces;
};

struct Scene {
  std::string host;
  std::vector<Frame> frames;
};

/// World coordinates, in metres.
using Point = std::array<double, 3>;

/// Numbered as Lyft's dividers.
enum class Marking { unknown = 0, none = 1, broken_white = 5, double_solid_yellow = 6, curb = 12 };

struct Lane {
  std::string id;
  std::vector<Point> left, right;
  std::vector<std::string> controls;  ///< The ids of the faces that colour this lane, and of their traffic light.
  std::vector<std::string> successors = {};
  std::string left_neighbour = {}, right_neighbour = {};
  Marking left_marking = Marking::unknown, right_marking = Marking::unknown;
  float speed_limit = 0;  ///< In metres per second. Lyft's junctions have none.
  bool in_junction = false;
};

struct Crosswalk {
  std::string id;
  std::vector<Point> points;
};

enum class Colour { red, yellow, green, none };

struct Face {
  std::string id;
  Colour colour = Colour::none;
};

struct TrafficLight {
  std::string id;
  std::vector<std::string> faces;
};

struct Map {
  std::vector<Lane> lanes;
  std::vector<Crosswalk> crosswalks;
  std::vector<Face> faces;
  std::vector<TrafficLight> lights = {};
};

}  // namespace rasterfeed::demo
