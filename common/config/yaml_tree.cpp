#include "common/config/yaml_tree.h"

#include <yaml-cpp/anchor.h>
#include <yaml-cpp/emitterstyle.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <sstream>
#include <utility>

#include "common/base/fail.h"
#include "common/base/limits.h"
#include "common/config/pasted_marks.h"

namespace rasterfeed {
namespace {

using Kind = YamlNode::Kind;

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

/// The tag as it is written in a file. Empty for standard tags, which add nothing to what the parser knows.
std::string foreign_tag(const std::string& tag) {
  constexpr std::string_view standard = "tag:yaml.org,2002:";
  if (!tag.starts_with(standard)) return is_among(tag, {"", "?", "!"}) ? "" : tag;
  const std::string name = tag.substr(standard.size());
  return is_among(name, {"str", "int", "float", "bool", "seq", "map", "python/tuple"}) ? "" : "!!" + name;
}

/// Makes the tree from the parser's events. yaml-cpp's own tree keeps repeated keys and follows no merge, and its
/// builder would exhaust a thread's stack on deep nesting.
class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(std::string_view file, std::span<const ConfigKey> keys) : file_(file), keys_(keys) {}

  YamlNode take_root() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add({.line = mark.line + 1}, anchor); }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) {
      fail_input("{}: line {} repeats a value that it is itself a part of; write it out", file_, mark.line + 1);
    }
    YamlNode copy = found->second;
    copy.line = mark.line + 1;
    add(std::move(copy), YAML::NullAnchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    if (tag == "?") refuse_marks_at_ends(text, file_, mark.line + 1);
    YamlNode node =
        tag == "!" || tag.ends_with(":str") ? YamlNode{.kind = Kind::text, .text = text} : plain_scalar(text);
    if (node.kind == Kind::integer && tag.ends_with(":float")) node.kind = Kind::real;
    node.line = mark.line + 1;
    node.tag = foreign_tag(tag);
    add(std::move(node), anchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(
        {.kind = Kind::list, .line = mark.line + 1, .tag = foreign_tag(tag), .is_tuple = tag.ends_with("python/tuple")},
        anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open({.kind = Kind::mapping, .line = mark.line + 1, .tag = foreign_tag(tag)}, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  /// A list or a mapping whose end has not come yet.
  struct OpenNode {
    YamlNode node;
    YAML::anchor_t anchor;
    bool is_setting;  ///< Whether it is, or lies within, the value of one of rasterfeed's keys.
  };

  /// The key whose value comes next, if any.
  std::string_view waiting_key() const {
    if (open_.empty() || open_.back().node.keys.size() <= open_.back().node.items.size()) return {};
    return open_.back().node.keys.back().text;
  }

  bool is_config_key(std::string_view name) const { return std::ranges::count(keys_, name, &ConfigKey::name) > 0; }
  bool names_section(std::string_view name) const {
    return std::ranges::any_of(
        keys_, [name](const ConfigKey& key) { return key.section.substr(key.section.rfind('.') + 1) == name; });
  }
  bool next_is_setting() const { return !open_.empty() && (open_.back().is_setting || is_config_key(waiting_key())); }

  void open(YamlNode node, YAML::anchor_t anchor) {
    require_depth(open_.size(), node.line);
    open_.push_back({std::move(node), anchor, next_is_setting()});
  }

  void close() {
    OpenNode last = std::move(open_.back());
    open_.pop_back();
    if (last.node.kind == Kind::mapping) settle_keys(last);
    add(std::move(last.node), last.anchor);
  }

  void add(YamlNode node, YAML::anchor_t anchor) {
    const bool is_read = open_.empty() || next_is_setting() || names_section(waiting_key());
    if (!node.tag.empty() && is_read) refuse_tag(node, file_);
    count(node, open_.size(), node.line);
    if (anchor != YAML::NullAnchor) anchors_[anchor] = node;
    if (!open_.empty()) {
      YamlNode& parent = open_.back().node;
      const bool is_key = parent.kind == Kind::mapping && parent.keys.size() == parent.items.size();
      // The name of an attribute may look like a number or a bool.
      if (is_key && open_.back().is_setting && node.is_scalar()) node.kind = Kind::text;
      (is_key ? parent.keys : parent.items).push_back(std::move(node));
    } else if (root_.kind == Kind::null) {
      root_ = std::move(node);
    } else if (node.kind != Kind::null) {
      fail_input("{}: line {} begins a second YAML document; delete the `---` before it", file_, node.line);
    }
  }

  /// Leaves each key once. Keys that are written beat merged ones, and an earlier merge beats a later one.
  void settle_keys(OpenNode& mapping) const {
    std::vector<YamlNode> keys = std::exchange(mapping.node.keys, {});
    std::vector<YamlNode> values = std::exchange(mapping.node.items, {});
    std::map<std::pair<Kind, std::string>, std::size_t> places;
    const auto place_of = [&](const YamlNode& key, const YamlNode& value) {
      const auto [place, is_new] = places.try_emplace({key.kind, key.text}, mapping.node.keys.size());
      if (!is_new && key.is_scalar()) return place->second;
      mapping.node.keys.push_back(key);
      mapping.node.items.push_back(value);
      return mapping.node.keys.size() - 1;
    };
    std::vector<const YamlNode*> merged;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const std::string& name = keys[i].text;
      if (name == "<<") {
        if (values[i].kind != Kind::list) merged.push_back(&values[i]);
        for (std::size_t j = 0; values[i].kind == Kind::list && j < values[i].items.size(); ++j) {
          merged.push_back(&values[i].items[j]);
        }
        continue;
      }
      const std::size_t count_before = mapping.node.keys.size();
      const std::size_t place = place_of(keys[i], values[i]);
      if (place == count_before) continue;
      const bool is_ours = mapping.is_setting || is_config_key(name) || names_section(name);
      if (is_ours && mapping.node.items[place] != values[i]) {
        fail_input("{}: {} is given on line {} and again on line {}; write it once", file_, name.substr(0, 60),
                   mapping.node.keys[place].line, keys[i].line);
      }
      mapping.node.items[place] = values[i];
    }
    for (const YamlNode* other : merged) {
      if (other->kind != Kind::mapping)
        fail_input("{}: line {} merges what is no mapping; correct it", file_, other->line);
      for (std::size_t i = 0; i < other->keys.size(); ++i) place_of(other->keys[i], other->items[i]);
    }
  }

  /// Aliases can make a short text huge or deep. A value is counted once for each list or mapping around it.
  void count(const YamlNode& node, std::size_t depth, int line) {
    require_depth(depth, line);
    bytes_ += sizeof node + node.text.size() + node.tag.size();
    if (bytes_ > most_bytes) {
      fail_input("{}: by line {} it is too large, with its aliases written out; shorten it", file_, line);
    }
    for (const YamlNode& key : node.keys) count(key, depth + 1, line);
    for (const YamlNode& item : node.items) count(item, depth + 1, line);
  }

  void require_depth(std::size_t depth, int line) const {
    if (depth > limits::config_nesting) {
      fail_input("{}: line {} is nested more than {} deep; flatten it", file_, line, limits::config_nesting);
    }
  }

  static constexpr std::size_t most_bytes = 128 << 20;

  std::string_view file_;
  std::span<const ConfigKey> keys_;
  std::vector<OpenNode> open_;
  std::map<YAML::anchor_t, YamlNode> anchors_;
  YamlNode root_;
  std::size_t bytes_ = 0;
};

}  // namespace

const YamlNode* YamlNode::find(std::string_view key) const {
  const auto found = std::ranges::find(keys, key, &YamlNode::text);
  return found == keys.end() ? nullptr : &items[found - keys.begin()];
}

bool YamlNode::operator==(const YamlNode& other) const {
  if (is_scalar() && other.is_scalar()) {
    return text == other.text || (kind != Kind::text && other.kind != Kind::text && number == other.number);
  }
  if (kind != other.kind || items.size() != other.items.size()) return false;
  // No setting has so many keys, and a search among more would be slow.
  if (kind != Kind::mapping || keys.size() > limits::channels) return keys == other.keys && items == other.items;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const YamlNode* value = other.find(keys[i].text);
    if (value == nullptr || *value != items[i]) return false;
  }
  return true;
}

YamlNode plain_scalar(std::string_view text) {
  const auto as = [text](Kind kind, double number = 0) {
    return YamlNode{.kind = kind, .text = std::string(text), .number = number};
  };
  if (is_among(text, {"true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON"})) return as(Kind::boolean, 1);
  if (is_among(text, {"false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF"})) return as(Kind::boolean, 0);
  if (is_among(text, {".nan", ".NaN", ".NAN"})) return as(Kind::real, NAN);

  const double sign = text.starts_with('-') ? -1 : 1;
  std::string digits(text.substr(text.starts_with('-') || text.starts_with('+') ? 1 : 0));
  if (is_among(digits, {".inf", ".Inf", ".INF"})) return as(Kind::real, sign * INFINITY);
  if (digits.find_first_of(".0123456789") != 0) return as(Kind::text);
  std::erase(digits, '_');
  const char* const end = digits.data() + digits.size();
  if (std::uint64_t whole = 0; digits.starts_with("0x")) {
    const auto [stop, error] = std::from_chars(digits.data() + 2, end, whole, 16);
    return error == std::errc() && stop == end ? as(Kind::integer, sign * static_cast<double>(whole)) : as(Kind::text);
  }
  double value = 0;
  const auto [stop, error] = std::from_chars(digits.data(), end, value);
  if (error != std::errc() || stop != end) return as(Kind::text);
  if (digits.find_first_of(".eE") != std::string::npos) return as(Kind::real, sign * value);
  return digits.starts_with('0') && value != 0 ? as(Kind::text) : as(Kind::integer, sign * value);
}

void refuse_tag(const YamlNode& node, std::string_view file) {
  fail_input("{}: line {} has the tag {}, which rasterfeed does not follow; save plain dicts, lists, numbers and text",
             file, node.line, node.tag.substr(0, 80));
}

std::set<std::string> words_in(const YamlNode& node) {
  std::set<std::string> words;
  if (node.is_scalar()) words.insert(node.text);
  for (const YamlNode& key : node.keys) words.merge(words_in(key));
  for (const YamlNode& item : node.items) words.merge(words_in(item));
  return words;
}

YamlNode parse_yaml(std::string_view text, std::string_view file, std::span<const ConfigKey> keys) {
  if (text.size() > limits::config_bytes) {
    fail_input("{}: it has {} bytes, and a config may have {}; shorten it", file, text.size(), limits::config_bytes);
  }
  // The parser takes about a kilobyte for each value, and can read a whole [ ] before it reports any of it.
  const auto separates = [](char mark) { return std::string_view(",:?-[{").find(mark) != std::string_view::npos; };
  if (std::ranges::count_if(text, separates) > limits::config_values) {
    fail_input("{}: it is past the limit of {} values; shorten it", file, limits::config_values);
  }
  // If the text ends in a newline, yaml-cpp misses an unclosed quote and takes the rest of the file for its string.
  std::string source(text.substr(0, text.find_last_not_of(" \t\r\n") + 1));
  // YAML lets a lone CR end a line, and yaml-cpp does not.
  if (source.find('\n') == std::string::npos) std::ranges::replace(source, '\r', '\n');
  try {
    std::istringstream stream(source);
    YAML::Parser parser(stream);
    TreeBuilder builder(file, keys);
    // yaml-cpp finds empty documents without end in some broken texts, such as a lone comma.
    for (int document = 0; document < 3 && parser.HandleNextDocument(builder); ++document) continue;
    return builder.take_root();
  } catch (const YAML::Exception& error) {
    refuse_pasted_marks(source, file);
    fail_input("{}: line {} is not valid YAML ({}); correct it{}", file, error.mark.line + 1, error.msg,
               source.find('\0') == std::string::npos ? "" : ", or unpack the file if it is compressed");
  }
}

}  // namespace rasterfeed
