#include "producer/sources/lyft/lyft_map_reader.h"

#include <algorithm>

#include "common/base/fail.h"
#include "common/base/limits.h"
#include "producer/sources/formats/protobuf_fields.h"

// The numbers are the field numbers of Lyft's road_network.proto.
namespace rasterfeed {
namespace {

using namespace protobuf;

pbf_reader reader_of(std::string_view bytes) { return {bytes.data(), bytes.size()}; }

/// Calls `visit(number, bytes)` for each field that is a message or bytes, which is all but the points and the origin.
template <typename Visit>
void for_each_part(std::string_view message, const Visit& visit) {
  for (pbf_reader reader = reader_of(message); reader.next();) {
    if (reader.wire_type() != pbf_wire_type::length_delimited) {
      reader.skip();
      continue;
    }
    const auto number = reader.tag();
    const protozero::data_view bytes = reader.get_view();
    visit(number, std::string_view(bytes.data(), bytes.size()));
  }
}

std::string_view part(std::string_view message, unsigned wanted) {
  std::string_view found = "";
  for_each_part(message, [&](unsigned number, std::string_view bytes) { found = number == wanted ? bytes : found; });
  return found;
}

Deltas read_deltas(std::string_view message, unsigned x_number) {
  Deltas deltas;
  for (pbf_reader reader = reader_of(message); reader.next();) {
    const unsigned axis = reader.tag() - x_number;
    if (axis < 3 && reader.wire_type() == pbf_wire_type::length_delimited) {
      for (const std::int32_t delta : reader.get_packed_sint32()) deltas.cm[axis].push_back(delta);
    } else if (axis < 3 && reader.wire_type() == pbf_wire_type::varint) {
      deltas.cm[axis].push_back(reader.get_sint32());
    } else {
      reader.skip();
    }
  }
  return deltas;
}

void read_origin(std::string_view owner, MapElement& element) {
  const std::string_view origin = part(part(owner, 2), 1);
  for (pbf_reader reader = reader_of(origin); reader.next();) {
    if (reader.tag() <= 2 && reader.wire_type() == pbf_wire_type::fixed32) {
      std::int32_t& angle = reader.tag() == 1 ? element.latitude_e7 : element.longitude_e7;
      angle = reader.get_sfixed32();
    } else {
      reader.skip();
    }
  }
}

void read_lane(std::string_view lane, MapElement& element) {
  element.shape = ShapeKind::lane;
  read_origin(lane, element);
  element.left = read_deltas(part(lane, 3), 1);
  element.right = read_deltas(part(lane, 4), 1);
  for_each_part(lane, [&](unsigned number, std::string_view id) {
    if (number == 8) element.controls.push_back(part(id, 1));
  });
}

FaceColour colour_of(unsigned number) {
  const auto among = [number](std::initializer_list<unsigned> all) { return std::ranges::count(all, number) > 0; };
  if (among({11, 30, 32, 38, 41})) return FaceColour::red;
  if (among({12, 36, 37, 39, 42})) return FaceColour::yellow;
  return among({13, 31, 33, 40, 43}) ? FaceColour::green : FaceColour::none;
}

void read_traffic_control(std::string_view control, MapElement& element) {
  constexpr unsigned crosswalk = 16;
  for_each_part(control, [&](unsigned number, std::string_view) {
    if (colour_of(number) != FaceColour::none) element.colour = colour_of(number);
    if (number != crosswalk) return;
    read_control_points(control, element);
    if (!element.left.cm[0].empty()) element.shape = ShapeKind::crosswalk;
  });
}

/// Each field of that number is a GlobalId. An empty one stands for none.
void add_links(pbf_reader message, unsigned number, LinkKind kind, MapFeature& source) {
  for_each_message(message, number, [&](pbf_reader id) {
    std::string target = id.next(1, pbf_wire_type::length_delimited) ? id.get_string() : "";
    if (!target.empty()) source.links.push_back({std::move(target), {.kind = kind}});
  });
}

/// Returns the boundary's first marking, and adds a link for each place where the marking changes.
FeatureType read_markings(pbf_reader side, LinkKind kind, MapFeature& lane) {
  using enum FeatureType;
  constexpr std::array dividers = {unknown,
                                   unmarked,
                                   solid_yellow,
                                   solid_white,
                                   broken_yellow,
                                   broken_white,
                                   double_solid_yellow,
                                   double_solid_white,
                                   broken_solid_yellow,
                                   solid_broken_yellow,
                                   red_curb,
                                   yellow_curb,
                                   curb};
  std::vector<FeatureType> markings;
  for_each_integer(side, 4, [&](std::int64_t number) { markings.push_back(look_up(dividers, number, unknown)); });
  std::size_t next = 1;
  for_each_integer(side, 5, [&](std::int64_t centimetres) {
    if (next >= markings.size()) return;
    lane.links.push_back(
        {"", {.first = static_cast<std::int32_t>(centimetres), .kind = kind, .type = markings[next++]}});
  });
  return markings.empty() ? unknown : markings[0];
}

void read_road(pbf_reader road, bool runs_backward, Feature& lane) {
  constexpr std::int64_t motorway = 1, motorway_link = 14;
  const std::int64_t road_class = integer_in(road, 6);
  if (road_class == motorway || road_class == motorway_link) lane.type = FeatureType::freeway;
  for (const unsigned number : {9U, runs_backward ? 10U : 9U}) {
    for (pbf_reader field = road; field.next(number, pbf_wire_type::fixed32);) {
      if (const float limit = field.get_float(); limit > 0) lane.speed_limit = limit;
    }
  }
}

void read_lane_meaning(pbf_reader body, const ElementsById& by_id, MapFeature& source) {
  constexpr std::int64_t only_bus = 3, only_bike = 4, backward = 3;
  Feature& lane = source.feature;
  lane.kind = FeatureKind::lane;
  lane.type = FeatureType::street;
  add_links(body, 8, LinkKind::control, source);
  add_links(body, 5, LinkKind::successor, source);
  add_links(body, 6, LinkKind::left_neighbour, source);
  add_links(body, 7, LinkKind::right_neighbour, source);
  add_links(body, 9, LinkKind::yields_to, source);
  const auto turn = static_cast<std::uint64_t>(integer_in(body, 13));
  if (turn <= static_cast<std::uint64_t>(LaneTurn::u_turn)) lane.turn = static_cast<LaneTurn>(turn);
  for_each_message(body, 1, [&](pbf_reader id) {
    const auto parent = by_id.find(id.next(1, pbf_wire_type::length_delimited) ? id.get_string() : "");
    if (parent == by_id.end()) return;
    if (parent->second->type == ElementType::junction) lane.flags |= Feature::in_junction;
    if (parent->second->type != ElementType::segment) return;
    read_road(reader_of(parent->second->body), integer_in(body, 12) == backward, lane);
  });
  for_each_message(body, 11, [&lane](pbf_reader access) {
    if (integer_in(access, 1) == only_bus) lane.type = FeatureType::bus;
    if (integer_in(access, 1) == only_bike) lane.type = FeatureType::bike;
  });
  for_each_message(body, 3,
                   [&](pbf_reader side) { lane.left_marking = read_markings(side, LinkKind::left_marking, source); });
  for_each_message(body, 4,
                   [&](pbf_reader side) { lane.right_marking = read_markings(side, LinkKind::right_marking, source); });
}

/// The field that is present says what a traffic control is.
void read_control_type(unsigned number, Feature& control) {
  struct Face {
    unsigned number;
    SignalState shows;
    LaneTurn arrow = LaneTurn::unknown;
  };
  using enum SignalState;
  using enum FeatureKind;
  constexpr LaneTurn left = LaneTurn::left, right = LaneTurn::right, u_turn = LaneTurn::u_turn;
  constexpr Face faces[] = {{9, flashing_yellow},
                            {10, flashing_red},
                            {11, red},
                            {12, yellow},
                            {13, green},
                            {30, red_arrow, left},
                            {36, yellow_arrow, left},
                            {31, green_arrow, left},
                            {32, red_arrow, right},
                            {37, yellow_arrow, right},
                            {33, green_arrow, right},
                            {38, red_arrow, left},
                            {39, yellow_arrow, left},
                            {40, green_arrow, left},
                            {41, red_arrow, right},
                            {42, yellow_arrow, right},
                            {43, green_arrow, right},
                            {44, red_arrow, u_turn},
                            {45, yellow_arrow, u_turn},
                            {46, green_arrow, u_turn}};
  constexpr std::pair<unsigned, FeatureKind> kinds[] = {{7, stop_sign},     {15, speed_bump},      {34, speed_bump},
                                                        {16, crosswalk},    {17, keep_clear_zone}, {29, traffic_light},
                                                        {35, parking_zone}, {47, stop_line}};
  control = {.source_type = static_cast<std::uint8_t>(number)};
  for (const auto& [known, kind] : kinds) {
    if (known == number) control.kind = kind;
  }
  for (const Face& face : faces) {
    if (face.number != number) continue;
    control.kind = signal_face;
    control.shows = face.shows;
    control.turn = face.arrow;
  }
}

void read_control_meaning(pbf_reader body, MapFeature& source) {
  constexpr unsigned first_type = 7, last_type = 255, controlled_paths = 6;
  for (pbf_reader field = body; field.next();) {
    const unsigned number = field.tag();
    if (field.wire_type() != pbf_wire_type::length_delimited || number < first_type || number > last_type) {
      field.skip();
      continue;
    }
    read_control_type(number, source.feature);
    const pbf_reader type = field.get_message();
    if (source.feature.kind == FeatureKind::traffic_light) add_links(type, 3, LinkKind::controlled, source);
  }
  for_each_message(body, controlled_paths, [&](pbf_reader path) { add_links(path, 1, LinkKind::controlled, source); });
}

}  // namespace

void read_control_points(std::string_view control, MapElement& element) {
  read_origin(control, element);
  element.left = read_deltas(control, 3);
}

std::vector<MapElement> parse_lyft_map(std::string_view bytes, const std::string& file) {
  std::vector<MapElement> elements;
  try {
    for_each_part(bytes, [&](unsigned number, std::string_view message) {
      if (number != 2) return;
      MapElement element;
      element.id = part(part(message, 1), 1);
      for_each_part(part(message, 2), [&element](unsigned type, std::string_view body) {
        element.type = static_cast<ElementType>(type);
        element.body = body;
        if (type == 3) read_lane(body, element);
        if (type == 4) read_traffic_control(body, element);
      });
      if (!element.id.empty() || element.shape) elements.push_back(std::move(element));
      if (elements.size() > limits::map_elements) {
        fail_input("{}: the map is past the limit of {} elements; split it", file, limits::map_elements);
      }
    });
  } catch (const protozero::exception&) {
    fail_input("{}: the map is cut or corrupt after {} elements; download or unpack it again", file, elements.size());
  }
  if (bytes.empty()) fail_input("{}: the map is empty; download or unpack it again", file);
  return elements;
}

MapFeature read_lyft_feature(const MapElement& element, const ElementsById& by_id) {
  MapFeature source{.id = std::string(element.id)};
  read_optional([&] {
    if (element.type == ElementType::lane) read_lane_meaning(reader_of(element.body), by_id, source);
    if (element.type == ElementType::traffic_control) read_control_meaning(reader_of(element.body), source);
  });
  if (element.shape)
    source.feature.kind = element.shape == ShapeKind::lane ? FeatureKind::lane : FeatureKind::crosswalk;
  return source;
}

}  // namespace rasterfeed
