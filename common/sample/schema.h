#pragma once

#include <vector>

#include "common/config/image_layers.h"
#include "common/sample/keys.h"

namespace rasterfeed {

/// A row of the key table, with the lengths that one config gives it.
struct Field {
  std::string_view key;
  DType dtype;
  std::vector<std::int64_t> shape;
  Given given;
  Origin origin;
  std::size_t offset = 0;  ///< In the record, if that is its origin.
  std::size_t bytes = 0;

  bool operator==(const Field&) const = default;
};

/// What a sample holds: its keys with their shapes and dtypes, and what each channel of its image shows. It is a pure
/// function of the config.
///
/// A *record* is one sample's fields in one block of bytes, each at its `offset`.
struct SampleSchema {
  explicit SampleSchema(const Config& config);

  /// The keys that a sample of an ego dataset or of an agent dataset can have, in l5kit's order.
  std::vector<Field> fields_of(bool ego) const;

  /// Whether samples of both can lie in one batch. Their channels may show different things.
  bool stacks_with(const SampleSchema& other) const { return fields == other.fields; }
  bool operator==(const SampleSchema&) const = default;

  ImageShape image;
  std::vector<ImageLayer> layers;
  std::vector<Field> fields;     ///< One for each row of the key table.
  std::size_t record_bytes = 0;  ///< A multiple of 64.
  bool has_history;
};

}  // namespace rasterfeed
