#include "formats/core/attribute_keys.h"

#include <algorithm>

#include "common/base/fail.h"

namespace rasterfeed {

std::vector<AttributeKey> read_attributes(const YamlValue& value) {
  constexpr std::array<std::string_view, 5> type_names = {"bool", "int32", "int64", "float32", "float64"};
  constexpr std::array types = {DType::boolean, DType::int32, DType::int64, DType::float32, DType::float64};
  if (!value.is_mapping()) value.refuse("a mapping, such as {track: {difficulty: int64}}");
  std::vector<AttributeKey> attributes;
  for (const auto& [owner_name, names] : value.mapping()) {
    const auto owner = static_cast<AttributeKey::Owner>(position_among(owner_name, attribute_owner_names));
    if (!names.is_mapping()) names.refuse("a mapping of names to dtypes, such as {difficulty: int64}");
    for (const auto& [name, type] : names.mapping()) {
      attributes.push_back({name.text(), owner, types[position_among(type, type_names)]});
    }
  }
  std::ranges::stable_sort(attributes, {}, &AttributeKey::owner);
  return attributes;
}

void add_attribute_keys(const Config& config, AttributeKey::Owner owner, Fields::Group& group, std::string_view prefix,
                        Role role, const std::vector<std::int64_t>& shape, std::vector<AttributeField>& added) {
  for (const AttributeKey& attribute : config.attributes) {
    if (attribute.owner != owner) continue;
    const std::string key = std::string(prefix) + attribute.name;
    added.push_back({attribute, {group.add(key, role, attribute.dtype, {}, shape, {.attribute = attribute.name})}});
  }
}

void AttributeWriter::operator()(std::size_t place, StateRef state) const {
  const auto put = [this, place]<typename Value>(Value value) { reinterpret_cast<Value*>(values_)[place] = value; };
  const std::int64_t stored = world_.value_of(attribute_, state);
  const std::int64_t whole = stored == no_value ? -1 : stored;
  switch (key_.dtype) {
    case DType::boolean: return put(stored != no_value && stored != 0);
    case DType::int64: return put(whole);
    case DType::int32:
      if (whole != static_cast<std::int32_t>(whole)) {
        fail_input("{}: the attribute {} is {} in scene {}, which int32 cannot hold; ask for int64",
                   world_.scene().name, key_.name, whole, world_.scene().number);
      }
      return put(static_cast<std::int32_t>(whole));
    case DType::float32: return put(static_cast<float>(world_.number_of(attribute_, state)));
    default: return put(world_.number_of(attribute_, state));
  }
}

}  // namespace rasterfeed
