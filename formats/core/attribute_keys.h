#pragma once

#include "common/base/matrix.h"
#include "common/config/yaml_section.h"
#include "common/sample/record.h"
#include "producer/sample/world/world.h"

/// Keys of what a source stores beside its poses. A writer takes an index into its key's array, and a state.
namespace rasterfeed {

inline constexpr std::array<std::string_view, 3> attribute_owner_names = {"scene", "track", "state"};

std::vector<AttributeKey> read_attributes(const YamlValue& value);

struct AttributeField {
  AttributeKey attribute;
  Key<std::byte> key;
};

/// Declares a key for each of the config's attributes that has this owner, and appends them to `added`.
void add_attribute_keys(const Config& config, AttributeKey::Owner owner, Fields::Group& group, std::string_view prefix,
                        Role role, const std::vector<std::int64_t>& shape, std::vector<AttributeField>& added);

/// A value that is not known becomes NaN, -1 or false.
class AttributeWriter {
 public:
  AttributeWriter(const World& world, const AttributeKey& key, std::byte* values)
      : world_(world), key_(key), attribute_(world.details().attribute(key.name)), values_(values) {}
  AttributeWriter(const World& world, const AttributeField& field, const Record& record)
      : AttributeWriter(world, field.attribute, record.values(field.key)) {}

  void operator()(std::size_t place, StateRef state) const;

 private:
  const World& world_;
  const AttributeKey& key_;
  Attribute attribute_;
  std::byte* values_;
};

/// Writes measured velocities along the sample's axes.
struct VelocityWriter {
  void operator()(std::size_t place, StateRef state) const {
    const auto [x, y] = world.velocity_of(state);
    for (const int axis : {0, 1}) {
      values[2 * place + axis] = static_cast<float>(sample_from_world[axis][0] * x + sample_from_world[axis][1] * y);
    }
  }

  const World& world;
  Matrix<3> sample_from_world;
  float* values;
};

}  // namespace rasterfeed
