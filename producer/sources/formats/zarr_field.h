#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>

namespace rasterfeed {

/// One field of a NumPy record: `count` values of a stated type.
struct ZarrField {
  std::string name;
  char kind = 'f';  ///< NumPy's letter: f, i, u, b, U, S or V.
  bool big_endian = false;
  std::size_t value_bytes = 0;
  std::size_t count = 1;
  std::size_t offset = 0;

  /// From a type string such as "<f8".
  static std::optional<ZarrField> of_type(std::string_view type);

  /// As NumPy prints it: "float64".
  std::string type_name() const;

  double real(const std::byte* record, std::size_t index = 0) const {
    if (kind != 'f' || value_bytes == 2) return unusual_real(record, index);
    return value_bytes == 4 ? load<float>(record, index) : load<double>(record, index);
  }
  /// An unsigned value above 2^63 keeps its bits.
  std::int64_t integer(const std::byte* record, std::size_t index = 0) const;
  /// As UTF-8, without the padding.
  std::string text(const std::byte* record) const;

 private:
  double unusual_real(const std::byte* record, std::size_t index) const;

  template <typename T>
  T load(const std::byte* record, std::size_t index) const {
    std::array<std::byte, sizeof(T)> bytes;
    std::memcpy(bytes.data(), record + offset + index * sizeof(T), sizeof(T));
    if (big_endian) std::ranges::reverse(bytes);
    return std::bit_cast<T>(bytes);
  }
};

}  // namespace rasterfeed
