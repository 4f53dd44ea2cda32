#include "producer/sources/lyft/lyft_map_reader.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>

#include "common/base/fail.h"
#include "common/base/limits.h"

// The numbers are the field numbers of Lyft's road_network.proto.
namespace rasterfeed {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

/// Calls `visit(number, bytes)` for each field that is a message or bytes, which is all but the points and the origin.
template <typename Visit>
void for_each_part(std::string_view message, const Visit& visit) {
  for (pbf_reader reader(message.data(), message.size()); reader.next();) {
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
  for (pbf_reader reader(message.data(), message.size()); reader.next();) {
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
  for (pbf_reader reader(origin.data(), origin.size()); reader.next();) {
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

}  // namespace rasterfeed
