#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/config/spelling.h"
#include "common/config/yaml_tree.h"

namespace rasterfeed {

/// A value together with what an error must say about its place. The tree must outlive it.
class YamlValue {
 public:
  YamlValue(const YamlNode& node, std::string file, std::string key)
      : node_(&node), file_(std::move(file)), key_(std::move(key)) {}

  double number() const;
  int integer() const;  ///< 10.0 counts as 10.
  bool boolean() const;
  std::string text() const;
  bool is_list() const { return node_->kind == YamlNode::Kind::list; }
  std::vector<YamlValue> list() const;
  std::array<YamlValue, 2> pair() const;
  bool is_mapping() const { return node_->kind == YamlNode::Kind::mapping; }
  std::size_t size() const { return node_->items.size(); }
  /// Keys and values, sorted by key, so that the order in which they were saved changes nothing.
  std::vector<std::pair<YamlValue, YamlValue>> mapping() const;

  [[noreturn]] void refuse(std::string_view wanted) const;
  /// For a value whose key its mapping must not have.
  [[noreturn]] void refuse_key(std::string_view known) const;

 private:
  friend class YamlSection;

  const YamlNode* node_;
  std::string file_;
  std::string key_;
};

/// The place of a name among those that are allowed.
std::size_t position_among(const YamlValue& value, std::span<const std::string_view> names);

/// A section of the config, or a mapping within one.
class YamlSection {
 public:
  /// It throws if the section is missing, unless it `may_be_absent`.
  YamlSection(const YamlNode& root, const std::string& file, const std::string& name, bool may_be_absent = false);
  explicit YamlSection(YamlValue mapping);

  std::optional<YamlValue> find(const std::string& key) const;
  YamlValue require(const std::string& key, std::string_view example) const;

 private:
  YamlValue mapping_;
};

}  // namespace rasterfeed
