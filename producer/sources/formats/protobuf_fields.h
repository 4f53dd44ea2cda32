#pragma once

#include <array>
#include <cstdint>
#include <protozero/pbf_reader.hpp>

/// Reading Protocol Buffers by field number. Each number is matched together with its wire type, so that a field of
/// another type is skipped like an unknown one.
namespace rasterfeed::protobuf {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

constexpr std::uint32_t as_varint(unsigned number) { return protozero::tag_and_type(number, pbf_wire_type::varint); }
constexpr std::uint32_t as_double(unsigned number) { return protozero::tag_and_type(number, pbf_wire_type::fixed64); }
constexpr std::uint32_t as_float(unsigned number) { return protozero::tag_and_type(number, pbf_wire_type::fixed32); }
constexpr std::uint32_t as_bytes(unsigned number) {
  return protozero::tag_and_type(number, pbf_wire_type::length_delimited);
}

template <typename Visit>
void for_each_message(pbf_reader message, unsigned number, const Visit& visit) {
  while (message.next(number, pbf_wire_type::length_delimited)) visit(message.get_message());
}

/// For a repeated field, which may be packed or not.
template <typename Visit>
void for_each_integer(pbf_reader message, unsigned number, const Visit& visit) {
  while (message.next(number)) {
    if (message.wire_type() == pbf_wire_type::varint) {
      visit(message.get_int64());
    } else if (message.wire_type() == pbf_wire_type::length_delimited) {
      for (const std::int64_t value : message.get_packed_int64()) visit(value);
    } else {
      message.skip();
    }
  }
}

/// The value of an integer field, or 0 if it is absent.
inline std::int64_t integer_in(pbf_reader message, unsigned number) {
  std::int64_t value = 0;
  while (message.next(number, pbf_wire_type::varint)) value = message.get_int64();
  return value;
}

template <typename Value, std::size_t count>
Value look_up(const std::array<Value, count>& table, std::int64_t number, Value otherwise) {
  return static_cast<std::uint64_t>(number) < count ? table[number] : otherwise;
}

/// Runs `read`, which reads what only a lossless import needs. Bytes that cannot be parsed end it quietly, since the
/// other import has taken the data without looking at them.
template <typename Read>
void read_optional(const Read& read) try {
  read();
} catch (const protozero::exception&) {
  return;
}

}  // namespace rasterfeed::protobuf
