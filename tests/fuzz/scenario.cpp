// The first byte says what follows: a TFRecord file, a Waymo message, or a scene as the Python importer sends it.
#include <bit>
#include <protozero/pbf_writer.hpp>

#include "producer/sources/formats/tfrecord.h"
#include "producer/sources/waymo/waymo_scenario.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/store_scenario.h"

namespace rasterfeed::fuzz {
namespace {

using protozero::pbf_writer;

std::string waymo_message() {
  std::string bytes;
  pbf_writer scenario(bytes);
  scenario.add_string(5, "name");
  for (const double seconds : {0.0, 0.1}) scenario.add_double(1, seconds);
  scenario.add_int32(6, 0);
  pbf_writer(scenario, 11).add_int32(1, 0);
  {
    pbf_writer track(scenario, 2);
    track.add_int32(1, 7);
    track.add_int32(2, 1);
    for (const double x : {1.0, 2.0}) {
      pbf_writer state(track, 3);
      state.add_double(2, x);
      for (const int field : {5, 6, 8}) state.add_float(field, 2);
      state.add_bool(11, true);
    }
  }
  for (const auto [kind, points] : {std::array{3, 8}, {5, 2}, {7, 2}, {8, 1}}) {
    pbf_writer feature(scenario, 8);
    feature.add_int32(1, kind);
    pbf_writer body(feature, kind);
    if (kind == 3) {
      for (const int field : {2, 9, 10}) body.add_int32(field, 3);
      for (const int field : {11, 13}) pbf_writer(body, field).add_int32(1, 3);
    }
    for (const double x : {0.0, 5.0, 9.0}) {
      pbf_writer point(body, points);
      point.add_double(1, x);
      point.add_double(2, x * x);
    }
  }
  pbf_writer signals(scenario, 7);
  pbf_writer signal(signals, 1);
  for (const int field : {1, 2}) signal.add_int32(field, 3);
  signal.commit();
  signals.commit();
  return bytes;
}

std::string with_checksum(const std::string& bytes) {
  return bytes + wire::encode(std::rotr(tfrecord::crc32c(bytes), 15) + 0xa282ead8U);
}

void read_records(std::string_view bytes) {
  static const fs::path file = scratch("records") / "a.tfrecord";
  write_file(file, bytes);
  tfrecord::recognise(file);
  tfrecord::read_records(file, [](const tfrecord::Record& record) { return record.verified().data() != nullptr; });
}

/// The two imports must take the same scenarios, or their stores would not lie beside each other.
void read_waymo(std::string_view message) {
  const ScenarioRows drawn(parse_waymo_scenario(message, false), {});
  try {
    const ScenarioRows whole(parse_waymo_scenario(message, true), {.lossless = true});
    require(whole.map->drawn_hash == drawn.map->drawn_hash, "a lossless import draws the same map");
    store_scenario(whole);
  } catch (const Error& error) {
    require(false, (std::string("a lossless import takes what the other one takes: ") + error.what()).c_str());
  }
}

}  // namespace

std::vector<std::string> seeds() {
  const std::string record = with_checksum(wire::encode(std::uint64_t{3})) + with_checksum("abc");
  Scenario scenario = parse_waymo_scenario(waymo_message(), true);
  scenario.features.push_back({.id = "lane",
                               .feature = {.kind = FeatureKind::lane},
                               .parts = {{PartRole::left, {{0, 0}, {9, 0}}}, {PartRole::right, {{0, 3}, {9, 3}}}}});
  scenario.attributes.push_back({"blinker", {AttributeScope::state, AttributeType::text}, {0, 0}, {"left"}});
  return {"t" + record + record, "w" + waymo_message(), "s" + wire::encode(scenario)};
}

void read(std::string_view input) {
  if (input.starts_with('t')) read_records(input.substr(1));
  if (input.starts_with('w') && !other_waymo_product(input.substr(1))) read_waymo(input.substr(1));
  if (!input.starts_with('s')) return;
  store_scenario(ScenarioRows(wire::decode<Scenario>(input.substr(1)), {.lossless = true, .shares_maps = true}));
}

}  // namespace rasterfeed::fuzz
