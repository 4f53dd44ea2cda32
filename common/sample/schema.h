#pragma once

#include <string>
#include <vector>

#include "common/config/image_layers.h"
#include "common/sample/keys.h"

namespace rasterfeed {

/// A key, with the lengths that one config gives it.
struct Field {
  std::string key;
  Role role;
  DType dtype;
  std::vector<std::int64_t> shape;
  Part part;
  Given given;
  Origin origin;
  bool is_text;
  std::size_t offset = 0;  ///< In the record, if that is its origin.
  std::size_t bytes = 0;   ///< It is 0 if the record lacks its part.

  bool operator==(const Field&) const = default;
};

/// Whose values of an attribute a key holds.
enum class AttributeOf { scene, subject, history, future, others, others_history, others_future };

/// A key that one of the config's `attributes` gives.
struct AttributeField {
  std::size_t attribute;  ///< Its place in the config.
  AttributeOf of;
  std::size_t field;

  bool operator==(const AttributeField&) const = default;
};

/// The channels that are drawn for a stream that wants these parts.
ImageShape picture_shape(const Config& config, Parts wanted);

/// What a sample holds: its keys with their shapes and dtypes, and what each channel of its picture shows. It is a pure
/// function of the config.
///
/// A *record* is one sample's fields in one block of bytes, each at its `offset`. Only the wanted parts are in it, so
/// whoever writes a record and whoever reads it must name the same parts.
struct SampleSchema {
  explicit SampleSchema(const Config& config, Parts wanted = usual_parts);

  /// The keys that a sample of an ego dataset or of an agent dataset can have, in l5kit's order.
  std::vector<Field> fields_of(bool ego) const;

  /// Whether samples of both can lie in one batch. Their channels may show different things.
  bool stacks_with(const SampleSchema& other) const { return fields == other.fields; }
  bool operator==(const SampleSchema&) const = default;

  ImageShape picture;  ///< It has the layers of the future only if that part is wanted.
  std::vector<ImageLayer> layers;
  Parts parts;                ///< Those that are wanted and that the config has.
  std::vector<Field> fields;  ///< One for each row of the key table, and then those of the attributes.
  std::vector<AttributeField> attribute_fields;
  std::size_t record_bytes = 0;  ///< A multiple of 64.
};

}  // namespace rasterfeed
