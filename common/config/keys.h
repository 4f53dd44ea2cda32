#pragma once

#include <algorithm>
#include <span>
#include <string_view>

namespace rasterfeed {

struct YamlNode;

/// What happens to a config key when the config does not choose the format that reads the key.
enum class IfUnused {
  refused,  ///< An error, unless the config chooses another format of the same family.
  allowed_in_family,
  allowed,
};

/// A key that rasterfeed reads from configs. The list of all keys tells a misspelt one from a key of the user's own.
struct ConfigKey {
  std::string_view section;  ///< A section within another is named after both, with a dot between.
  std::string_view name;
  IfUnused if_unused = IfUnused::refused;
  /// For a name that is also common in users' own settings: decides from the value whether the key is rasterfeed's.
  bool (*is_ours)(const YamlNode& value) = nullptr;
};

inline bool is_config_section(std::span<const ConfigKey> keys, std::string_view name) {
  return std::ranges::count(keys, name, &ConfigKey::section) > 0;
}

}  // namespace rasterfeed
