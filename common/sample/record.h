#pragma once

#include <algorithm>
#include <optional>
#include <type_traits>

#include "common/sample/schema.h"

namespace rasterfeed {

template <typename Value>
constexpr bool is_stored_as(DType dtype) {
  switch (dtype) {
    case DType::uint8: return std::is_same_v<Value, std::uint8_t>;
    case DType::float32: return std::is_same_v<Value, float>;
    case DType::float64: return std::is_same_v<Value, double>;
    case DType::int64: return std::is_same_v<Value, std::int64_t>;
    case DType::int32: return std::is_same_v<Value, std::int32_t>;
    case DType::boolean: return std::is_same_v<Value, bool>;
    default: return false;
  }
}

/// A key's place in the key table. The compiler looks it up, and refuses a name or a type that the table lacks.
template <typename Value>
struct RecordKey {
  /// `given` tells apart two rows of one name and type.
  // NOLINTNEXTLINE(google-explicit-constructor): callers write the bare name.
  consteval RecordKey(const char* name, std::optional<Given> given = {}) {
    const auto matches = [name, given](const KeyRow& key) {
      return key.name == name && is_stored_as<Value>(key.dtype) && key.origin == Origin::record &&
             key.given == given.value_or(key.given);
    };
    while (!matches(key_table.at(row))) ++row;
  }

  std::size_t row = 0;
};

/// One sample's record, for writing.
class Record {
 public:
  /// Every value starts as zero, but for those of `map_polylines`. That key is so large that clearing it here would
  /// push all else out of the processor's cache, so its writer clears it bit by bit.
  Record(const SampleSchema& schema, std::byte* bytes) : schema_(schema), fields_(schema.fields.data()), bytes_(bytes) {
    const Field& polylines = fields_[RecordKey<float>("map_polylines").row];
    std::fill(bytes, bytes + polylines.offset, std::byte{0});
    std::fill(bytes + polylines.offset + polylines.bytes, bytes + schema.record_bytes, std::byte{0});
  }

  const SampleSchema& schema() const { return schema_; }
  bool has(Part part) const { return (schema_.parts & bit_of(part)) != 0; }

  /// Only for a key whose part the record has.
  template <typename Value>
  Value* values(RecordKey<Value> key) const {
    return reinterpret_cast<Value*>(bytes_ + fields_[key.row].offset);
  }

  std::byte* bytes_of(const Field& field) const { return bytes_ + field.offset; }

 private:
  const SampleSchema& schema_;
  const Field* fields_;
  std::byte* bytes_;
};

}  // namespace rasterfeed
