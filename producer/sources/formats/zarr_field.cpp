#include "producer/sources/formats/zarr_field.h"

#include <boost/nowide/utf/convert.hpp>
#include <charconv>
#include <cmath>

namespace rasterfeed {

std::optional<ZarrField> ZarrField::of_type(std::string_view type) {
  if (type.size() < 3 || std::string_view("<>|").find(type[0]) == std::string_view::npos) return std::nullopt;
  ZarrField field;
  field.big_endian = type[0] == '>';
  field.kind = type[1];
  // A date's unit, as in "<M8[ns]", may follow the size.
  const auto [end, error] = std::from_chars(type.begin() + 2, type.end(), field.value_bytes);
  if (error != std::errc() || (end != type.end() && *end != '[') || field.value_bytes > 1 << 20) return std::nullopt;
  if (field.kind == 'U') field.value_bytes *= 4;
  return field;
}

std::string ZarrField::type_name() const {
  const std::string bits = std::to_string(8 * value_bytes);
  switch (kind) {
    case 'f': return "float" + bits;
    case 'i': return "int" + bits;
    case 'u': return "uint" + bits;
    case 'b': return "bool";
    case 'U':
    case 'S': return "text";
    default: return kind + std::to_string(value_bytes);
  }
}

double ZarrField::unusual_real(const std::byte* record, std::size_t index) const {
  if (kind == 'i') return static_cast<double>(integer(record, index));
  if (kind == 'u') return static_cast<double>(static_cast<std::uint64_t>(integer(record, index)));
  const auto half = load<std::uint16_t>(record, index);
  const int exponent = half >> 10 & 31;
  const int fraction = half & 1023;
  double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return half >> 15 != 0 ? -size : size;
}

std::int64_t ZarrField::integer(const std::byte* record, std::size_t index) const {
  const bool is_signed = kind == 'i';
  switch (value_bytes) {
    case 1: return is_signed ? std::int64_t{load<std::int8_t>(record, index)} : load<std::uint8_t>(record, index);
    case 2: return is_signed ? std::int64_t{load<std::int16_t>(record, index)} : load<std::uint16_t>(record, index);
    case 4: return is_signed ? std::int64_t{load<std::int32_t>(record, index)} : load<std::uint32_t>(record, index);
    default: return load<std::int64_t>(record, index);
  }
}

std::string ZarrField::text(const std::byte* record) const {
  std::string text;
  if (kind == 'U') {
    std::u32string letters(value_bytes / 4, 0);
    for (std::size_t i = 0; i < letters.size(); ++i) letters[i] = load<char32_t>(record, i);
    text = boost::nowide::utf::convert_string<char>(letters.data(), letters.data() + letters.size());
  } else {
    text.assign(reinterpret_cast<const char*>(record + offset), value_bytes);
  }
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

}  // namespace rasterfeed
