#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/config/keys.h"

namespace rasterfeed {

/// One value of a config, with its aliases and `<<` merges written out. Every reader of configs starts from this,
/// Python's too, so a file means the same to all of them.
struct YamlNode {
  enum class Kind { null, boolean, integer, real, text, list, mapping };

  bool is_scalar() const { return kind != Kind::null && kind != Kind::list && kind != Kind::mapping; }
  /// A mapping's value for this key. Null if it has none, or if this is no mapping.
  const YamlNode* find(std::string_view key) const;
  /// Numbers are compared by their values, and mappings in any order.
  bool operator==(const YamlNode& other) const;

  Kind kind = Kind::null;
  int line = 0;
  std::string text = {};             ///< A scalar as it was written.
  double number = 0;                 ///< A number's value, or 1 for true.
  std::string tag = {};              ///< Set only for a tag that rasterfeed cannot read, such as a Python object's.
  bool is_tuple = false;             ///< Whether Python saved this list from a tuple.
  std::vector<YamlNode> keys = {};   ///< A mapping's keys, without duplicates.
  std::vector<YamlNode> items = {};  ///< A list's entries, or a mapping's values.
};

/// Parses a YAML or JSON text within the limits of size and nesting. Errors call it `file`. It is stricter
/// about the values of `keys` than about the user's own.
YamlNode parse_yaml(std::string_view text, std::string_view file, std::span<const ConfigKey> keys);

/// Every key and scalar within a value.
std::set<std::string> words_in(const YamlNode& node);

/// What a scalar without quotes means. A whole number with a leading zero stays text, since readers disagree on it.
YamlNode plain_scalar(std::string_view text);

/// The error for a node that has a `tag`.
[[noreturn]] void refuse_tag(const YamlNode& node, std::string_view file);

}  // namespace rasterfeed
