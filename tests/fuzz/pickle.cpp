// One of ScenarioNet's pickles, read as a scenario and as a summary.
#include "producer/sources/scenarionet/scenarionet_scenario.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/store_scenario.h"

namespace rasterfeed::fuzz {
namespace {

// These write a value as Python's pickle module does, apart from its memo.

std::string text(const std::string& value) { return "\x8c" + std::string(1, static_cast<char>(value.size())) + value; }
std::string small(int value) { return {'K', static_cast<char>(value)}; }

std::string joined(const std::vector<std::string>& parts) {
  std::string bytes;
  for (const std::string& part : parts) bytes += part;
  return bytes;
}

std::string tuple(const std::vector<std::string>& items) { return "(" + joined(items) + "t"; }
std::string list(const std::vector<std::string>& items) { return "](" + joined(items) + "e"; }

std::string dict(const std::vector<std::pair<std::string, std::string>>& items) {
  std::string bytes = "}(";
  for (const auto& [key, value] : items) bytes += text(key) + value;
  return bytes + "u";
}

std::string call(const std::string& module, const std::string& name, const std::vector<std::string>& arguments) {
  return text(module) + text(name) + "\x93" + tuple(arguments) + "R";
}

std::string dtype(const std::string& name) {
  return call("numpy", "dtype", {text(name)}) + tuple({small(3), text("<")}) + "b";
}

std::string array(const std::vector<std::string>& shape, const std::vector<float>& values) {
  const std::string data(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
  const std::string bytes = "C" + std::string(1, static_cast<char>(data.size())) + data;
  return call("numpy.core.multiarray", "_reconstruct", {}) +
         tuple({small(1), tuple(shape), dtype("f4"), "\x89", bytes}) + "b";
}

/// A closed line with a zigzag for its top.
std::string ring(int height, int teeth) {
  std::vector<std::string> points = {list({small(teeth), small(9)})};
  for (int i = 0; i < 2 * teeth; ++i) points.push_back(list({small(teeth + 5 * i), small(height + 9 * (i % 2))}));
  points.push_back(points[0]);
  return dict({{"type", text("UNKNOWN_LINE")}, {"polyline", list(points)}});
}

}  // namespace

std::vector<std::string> seeds() {
  const std::string ones = list({small(1), small(1)});
  const std::string points = list({ones, tuple({small(9), small(2)}), list({small(0), small(7)})});
  const std::string scalar =
      call("numpy._core.multiarray", "scalar", {dtype("U1"), call("_codecs", "encode", {text({"a\0\0\0", 4})})});
  const std::string buffer =
      call("numpy._core.numeric", "_frombuffer", {"C\x02\x01\x01", dtype("b1"), tuple({small(2)}), text("C")});
  const std::string state = dict({{"position", array({small(2), small(2)}, {1, 2, 3, 4})},
                                  {"heading", ones + "\x94"},
                                  {"valid", buffer},
                                  {"length", {"h\0", 2}},
                                  {"width", ones},
                                  {"steering", ones}});
  const std::string lane = dict({{"type", text("LANE_FREEWAY")},
                                 {"polyline", points},
                                 {"polygon", points},
                                 {"exit_lanes", call("builtins", "set", {ones})},
                                 {"speed_limit_kmh", small(50)},
                                 {"left_neighbor", list({dict({{"feature_id", text("2")}})})}});
  const std::string light =
      dict({{"state", dict({{"object_state", list({text("LANE_STATE_GO"), "N"})}})}, {"stop_point", ones}});
  return {"\x80\x04" +
          dict({{"id", text("sd_1.pkl")},
                {"length", small(2)},
                {"tracks", dict({{"a", dict({{"type", text("VEHICLE")}, {"state", state}})}})},
                {"metadata", dict({{"sdc_id", scalar},
                                   {"dataset", text("nuscenes")},
                                   {"current_time_index", small(0)},
                                   {"tracks_to_predict", dict({{"a", "}"}})}})},
                {"map_features", dict({{"1", lane},
                                       {"boundary_0", ring(100, 20)},
                                       {"boundary_1", ring(20, 3)},
                                       {"2", dict({{"type", text("STOP_SIGN")}, {"position", ones}})}})},
                {"dynamic_map_states", dict({{"1", light}})}}) +
          "."};
}

void read(std::string_view input) {
  const Pickle summary(input, Pickle::Keep::file_names);
  PickleQuery query;
  for (const auto& [key, value] : query.entries(summary.root())) query.name(*key);
  store_scenario(ScenarioRows(parse_scenarionet_scenario(input), {.lossless = true, .shares_maps = true}));
}

}  // namespace rasterfeed::fuzz
