#include "producer/sources/formats/pickle_numpy.h"

#include "common/base/fail.h"

namespace rasterfeed::pickled_numpy {
namespace {

using Kind = PickledValue::Kind;

void require(bool sound, std::string_view what) {
  if (!sound) fail_input("it is a broken pickle: {}", what);
}

}  // namespace

PickledArray make_dtype(const PickledValue& name) {
  constexpr std::size_t longest_name = 16;
  require(name.kind == Kind::text && name.bytes.size() <= longest_name, "a NumPy dtype has no name");
  if (name.bytes.starts_with('O')) return {{.name = "", .kind = 'O'}};
  ZarrField type = ZarrField::of_type("<" + std::string(name.bytes)).value_or(ZarrField{});
  const bool is_whole = std::has_single_bit(type.value_bytes) && type.value_bytes <= 8;
  const bool is_number = is_whole && (type.kind == 'f' ? type.value_bytes > 1 : type.kind == 'i' || type.kind == 'u');
  const bool is_text = type.value_bytes > 0 && (type.kind == 'U' || type.kind == 'S');
  if (name.bytes == "b1") return {{.name = "bool", .kind = 'u', .value_bytes = 1}};
  if (!is_number && !is_text) type.kind = '?';
  return {type};
}

void set_dtype_state(PickledArray& dtype, const PickledValue& state) {
  require(state.kind == Kind::list && state.items.size() >= 2, "a NumPy dtype has no byte order");
  dtype.element.big_endian = state.items[1]->kind == Kind::text && state.items[1]->bytes == ">";
}

void fill_array(PickledValue& array, const PickledValue& shape, const PickledValue& dtype, bool column_major,
                const PickledValue& data) {
  constexpr std::size_t most_dimensions = 64;
  constexpr std::uint64_t most_elements = 1ULL << 31;
  require(shape.kind == Kind::list && shape.items.size() <= most_dimensions && dtype.kind == Kind::dtype,
          "a NumPy array has no shape or dtype");
  PickledArray layout{dtype.array->element, {}, column_major};
  std::uint64_t count = 1;
  for (const PickledValue* side : shape.items) {
    require(side->kind == Kind::integer && static_cast<std::uint64_t>(side->integer) <= most_elements,
            "a NumPy array has a side that is no length");
    layout.shape.push_back(side->integer);
    count *= side->integer;
    require(count <= most_elements, "a NumPy array is too large");
  }
  const char kind = layout.element.kind;
  if (kind == 'O') require(data.kind == Kind::list && data.items.size() == count, "a NumPy array is cut");
  if (kind != 'O' && kind != '?') {
    require(data.kind == Kind::bytes && data.bytes.size() == count * layout.element.value_bytes,
            "a NumPy array's bytes do not fit its shape");
  }
  *array.array = std::move(layout);
  array.bytes = data.bytes;
  // The list is shared and not copied, since a file could name it for any number of arrays.
  array.items.assign(kind == 'O' ? 1 : 0, const_cast<PickledValue*>(&data));
}

PickledValue make_scalar(const PickledValue& dtype, const PickledValue& data, std::string& text) {
  constexpr std::size_t longest_text = 4096;
  require(dtype.kind == Kind::dtype, "a NumPy scalar has no dtype");
  const ZarrField& element = dtype.array->element;
  if (element.kind == 'O' || element.kind == '?' || element.value_bytes > longest_text) return {};
  require(data.kind == Kind::bytes && data.bytes.size() == element.value_bytes, "a NumPy scalar is cut");
  const auto* bytes = reinterpret_cast<const std::byte*>(data.bytes.data());
  if (element.kind == 'f') return {.kind = Kind::real, .real = element.real(bytes)};
  if (element.kind == 'U' || element.kind == 'S') return {.kind = Kind::text, .bytes = text = element.text(bytes)};
  return {element.name == "bool" ? Kind::boolean : Kind::integer, element.integer(bytes), element.real(bytes)};
}

}  // namespace rasterfeed::pickled_numpy
