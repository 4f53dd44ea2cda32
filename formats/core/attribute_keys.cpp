#include "formats/core/attribute_keys.h"

#include "common/base/fail.h"

namespace rasterfeed {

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
