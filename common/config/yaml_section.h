#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "common/config/spelling.h"
#include "common/config/yaml_tree.h"

namespace rasterfeed {

/// A YAML value with its location, for error messages. The tree must outlive this object.
class YamlValue {
 public:
  YamlValue(const YamlNode& node, std::string file, std::string key)
      : node_(&node), file_(std::move(file)), key_(std::move(key)) {}

  double number() const;
  int integer() const;  ///< 10.0 counts as 10.
  double number(double least, double most) const;
  int integer(int least, int most) const;
  bool boolean() const;
  std::string text() const;
  bool is_null() const { return node_->kind == YamlNode::Kind::null; }
  bool is_number() const;
  bool is_empty() const { return !node_->is_scalar() && node_->items.empty(); }
  bool is_list() const { return node_->kind == YamlNode::Kind::list; }
  std::vector<YamlValue> list() const;
  std::vector<YamlValue> one_or_list() const { return is_list() ? list() : std::vector{*this}; }
  std::array<YamlValue, 2> pair() const;
  bool is_mapping() const { return node_->kind == YamlNode::Kind::mapping; }
  std::size_t size() const { return node_->items.size(); }
  /// Keys and values, sorted by key, so that the order in which they were saved changes nothing.
  std::vector<std::pair<YamlValue, YamlValue>> mapping() const;

  [[noreturn]] void refuse(std::string_view wanted) const;
  /// Throws because this value's key is not allowed in its mapping.
  [[noreturn]] void refuse_key(std::string_view known) const;

 private:
  friend class YamlSection;

  const YamlNode* node_;
  std::string file_;
  std::string key_;
};

/// The index of the value among the allowed names.
std::size_t position_among(const YamlValue& value, std::span<const std::string_view> names);

/// Converts one name, or a list of names, to members of an enum.
template <typename Enum>
std::vector<Enum> all_among(const YamlValue& value, std::span<const std::string_view> names) {
  std::vector<Enum> members;
  for (const YamlValue& name : value.one_or_list()) members.push_back(static_cast<Enum>(position_among(name, names)));
  return members;
}

/// A section of the config, or a mapping within one.
class YamlSection {
 public:
  explicit YamlSection(YamlValue mapping);

  std::optional<YamlValue> find(const std::string& key) const;
  YamlValue require(const std::string& key, std::string_view example) const;

  /// Sets `setting` if the key is there, and returns whether it is. A number may have a least and a greatest value.
  template <typename Setting, typename... Range>
  bool read(const std::string& key, Setting& setting, Range... range) const {
    const std::optional<YamlValue> value = find(key);
    if (!value) return false;
    static_assert(std::is_same_v<Setting, bool> || std::is_same_v<Setting, int> || std::is_same_v<Setting, double> ||
                  std::is_same_v<Setting, std::string>);
    if constexpr (std::is_same_v<Setting, bool>) setting = value->boolean();
    if constexpr (std::is_same_v<Setting, int>) setting = value->integer(range...);
    if constexpr (std::is_same_v<Setting, double>) setting = value->number(range...);
    if constexpr (std::is_same_v<Setting, std::string>) setting = value->text();
    return true;
  }

 private:
  YamlValue mapping_;
};

struct ConfigFile {
  /// Returns an empty section if the config lacks `key`.
  YamlSection section(const std::string& key) const;
  YamlSection required_section(const std::string& key) const;

  YamlNode root;
  std::string name;
};

}  // namespace rasterfeed
