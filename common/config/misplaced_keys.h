#pragma once

#include <set>
#include <string>
#include <vector>

#include "common/config/yaml_tree.h"

namespace rasterfeed {

/// Every key of every format, and what it means to one config.
struct KnownKeys {
  struct Key : ConfigKey {
    bool is_read = true;  ///< Whether it is worth an error in the wrong place. Other names are free for the user's use.
    std::string_view needs_format = {};  ///< If it is refused even in its own place, the format that would read it.
  };

  std::vector<Key> keys;
  std::set<std::string> formats;                   ///< Those that the config chooses.
  std::vector<std::string_view> foreign_sections;  ///< They are not searched.
};

/// Refuses a setting that would be passed over in silence: it is misspelt, stands outside its section, or is for
/// another format than the config's.
void refuse_misplaced_keys(const YamlNode& root, std::string_view file, const KnownKeys& known);

/// Whether that check could take this word for one of these keys or their sections.
bool resembles_a_setting(std::span<const ConfigKey> keys, std::string_view word);

}  // namespace rasterfeed
