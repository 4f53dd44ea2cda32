#pragma once

#include <set>
#include <string>
#include <vector>

#include "common/config/yaml_tree.h"

namespace rasterfeed {

/// Every key of every format, and what it means to one config.
struct KnownKeys {
  struct Key : ConfigKey {
    bool is_read = true;  ///< If so, the key is an error in the wrong section. If not, users may use the name.
    std::string_view needs_format = {};  ///< The format that reads the key, if this config must not have it.
  };

  std::vector<Key> keys;
  std::set<std::string> formats;                   ///< The formats that the config chooses.
  std::vector<std::string_view> foreign_sections;  ///< Sections that the check skips.
};

/// Refuses a setting that would be silently ignored: it is misspelt, stands outside its section, or is for another
/// format than the config's.
void refuse_misplaced_keys(const YamlNode& root, std::string_view file, const KnownKeys& known);

/// Whether refuse_misplaced_keys() could take this word for one of these keys or their sections.
bool resembles_a_setting(std::span<const ConfigKey> keys, std::string_view word);

}  // namespace rasterfeed
