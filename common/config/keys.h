#pragma once

#include <algorithm>
#include <span>
#include <string_view>

namespace rasterfeed {

struct YamlNode;

/// What becomes of a key in a config that does not choose the key's format.
enum class IfUnused {
  refused,  ///< Unless the config also serves that format, beside another of its family.
  allowed_in_family,
  allowed,
};

/// A key that is read from configs. Knowing them all tells a misplaced or misspelt one from a key of the user's own.
struct ConfigKey {
  std::string_view section;  ///< A section within another is named after both, with a dot between.
  std::string_view name;
  IfUnused if_unused = IfUnused::refused;
  /// For a name that users' own settings often have too. It tells by the value whether the key is meant for us.
  bool (*is_ours)(const YamlNode& value) = nullptr;
};

inline bool is_config_section(std::span<const ConfigKey> keys, std::string_view name) {
  return std::ranges::count(keys, name, &ConfigKey::section) > 0;
}

}  // namespace rasterfeed
