#include "common/config/yaml_section.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "common/base/fail.h"
#include "common/base/limits.h"
#include "common/config/config.h"
#include "common/config/pasted_marks.h"

namespace rasterfeed {

double YamlValue::number() const {
  // Quoted numbers are accepted, because PyYAML reads 1e-1 as a string and saves it in quotes.
  const YamlNode value = plain_scalar(node_->text);
  if (value.kind == YamlNode::Kind::integer || value.kind == YamlNode::Kind::real) {
    if (std::isfinite(value.number)) return value.number;
  } else if (value.text.find_first_not_of("+-0123456789") == std::string::npos && value.text.find('0') <= 1) {
    refuse("it without the leading zero, which some programs read as octal");
  }
  refuse("a number, such as 0.5");
}

bool YamlValue::is_number() const {
  const YamlNode::Kind kind = plain_scalar(node_->text).kind;
  return kind == YamlNode::Kind::integer || kind == YamlNode::Kind::real;
}

int YamlValue::integer() const {
  const double value = number();
  if (value != std::floor(value) || std::abs(value) > 1e9) refuse("a whole number of at most nine digits");
  return static_cast<int>(value);
}

double YamlValue::number(double least, double most) const {
  require_within(file_, key_, number(), least, most);
  return number();
}

int YamlValue::integer(int least, int most) const {
  require_within(file_, key_, integer(), least, most);
  return integer();
}

bool YamlValue::boolean() const {
  const YamlNode value = plain_scalar(node_->text);
  if (value.kind != YamlNode::Kind::boolean && value.text != "0" && value.text != "1") refuse("true or false");
  return value.number != 0;
}

std::string YamlValue::text() const {
  if (node_->text.empty()) refuse("a name");
  return node_->text;
}

std::vector<YamlValue> YamlValue::list() const {
  if (!is_list() || node_->items.empty() || node_->items.size() > limits::channels) {
    refuse(fmt::format("a list of 1 to {} entries, in [ ]", limits::channels));
  }
  std::vector<YamlValue> items;
  items.reserve(node_->items.size());
  for (const YamlNode& item : node_->items) items.emplace_back(item, file_, fmt::format("{}[{}]", key_, items.size()));
  return items;
}

std::array<YamlValue, 2> YamlValue::pair() const {
  if (!is_list() || node_->items.size() != 2) refuse("two numbers, as [x, y]");
  const std::vector<YamlValue> items = list();
  return {items[0], items[1]};
}

std::vector<std::pair<YamlValue, YamlValue>> YamlValue::mapping() const {
  if (!is_mapping() || node_->keys.empty() || node_->keys.size() > limits::channels) {
    refuse(fmt::format("a mapping of 1 to {} entries", limits::channels));
  }
  std::vector<std::pair<YamlValue, YamlValue>> entries;
  for (std::size_t i = 0; i < node_->keys.size(); ++i) {
    const YamlValue key(node_->keys[i], file_, "a key of " + key_);
    entries.emplace_back(key, YamlValue(node_->items[i], file_, key_ + "." + key.text().substr(0, 60)));
  }
  std::ranges::sort(entries, {}, [](const auto& entry) { return std::string_view(entry.first.node_->text); });
  return entries;
}

void YamlValue::refuse(std::string_view wanted) const {
  std::string found = is_mapping() ? "a mapping" : "empty";
  if (node_->is_scalar()) found = fmt::format("'{}'", node_->text.substr(0, 60));
  if (const auto mark = invisible_character_in(found)) found += fmt::format(", which has {}", *mark);
  if (is_list()) found = fmt::format("a list of {}", node_->items.size());
  fail_input("{}: {} is {}; write {}", file_, key_, found, wanted);
}

void YamlValue::refuse_key(std::string_view known) const {
  fail_input("{}: {} is not a known key; write only {}", file_, key_, known);
}

std::size_t position_among(const YamlValue& value, std::span<const std::string_view> names) {
  const std::string word = value.text();
  const auto found = std::ranges::find(names, word);
  if (found != names.end()) return found - names.begin();
  const auto meant = near_miss(word, std::vector<std::string>(names.begin(), names.end()));
  value.refuse(fmt::format("one of {}{}", fmt::join(names, ", "), meant ? " (did you mean " + *meant + "?)" : ""));
}

YamlSection ConfigFile::section(const std::string& key) const {
  static const YamlNode empty{.kind = YamlNode::Kind::mapping};
  const YamlNode* node = root.find(key);
  return YamlSection({node == nullptr || node->kind == YamlNode::Kind::null ? empty : *node, name, key});
}

YamlSection ConfigFile::required_section(const std::string& key) const {
  if (root.find(key) == nullptr)
    fail_input("{}: the section {} is missing; give an l5kit config, or a scene spec under `scene:`", name, key);
  return YamlSection({*root.find(key), name, key});
}

YamlSection::YamlSection(YamlValue mapping) : mapping_(std::move(mapping)) {
  if (!mapping_.is_mapping()) mapping_.refuse("a mapping of keys to values");
}

std::optional<YamlValue> YamlSection::find(const std::string& key) const {
  const std::string path = mapping_.key_ + "." + key;
  const YamlNode* node = mapping_.node_->find(key);
  return node == nullptr ? std::nullopt : std::optional(YamlValue(*node, mapping_.file_, path));
}

YamlValue YamlSection::require(const std::string& key, std::string_view example) const {
  if (auto value = find(key)) return *value;
  fail_input("{}: {}.{} is missing; add it, such as `{}: {}`", mapping_.file_, mapping_.key_, key, key, example);
}

}  // namespace rasterfeed
