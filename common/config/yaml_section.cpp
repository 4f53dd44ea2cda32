#include "common/config/yaml_section.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <yaml-cpp/eventhandler.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>
#include <set>
#include <sstream>

#include "common/base/fail.h"
#include "common/base/limits.h"
#include "common/config/keys.h"
#include "common/config/pasted_marks.h"

namespace rasterfeed {
namespace {

/// Stops the parser before deep nesting can exhaust a thread's stack.
class NestingGuard : public YAML::EventHandler {
 public:
  explicit NestingGuard(std::string_view file) : file_(file) {}
  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t, const std::string&) override {}
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {
    enter(mark);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {
    enter(mark);
  }
  void OnSequenceEnd() override { --depth_; }
  void OnMapEnd() override { --depth_; }

 private:
  void enter(const YAML::Mark& mark) {
    ++depth_;
    if (depth_ > limits::config_nesting) {
      fail_input("{}: line {} is nested more than {} deep; flatten it", file_, mark.line + 1, limits::config_nesting);
    }
  }

  std::string_view file_;
  int depth_ = 0;
};

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0];
    ++row[0];
    for (std::size_t j = 0; j < b.size(); ++j) {
      const bool same =
          std::tolower(static_cast<unsigned char>(letter)) == std::tolower(static_cast<unsigned char>(b[j]));
      const std::size_t best = std::min({row[j] + 1, row[j + 1] + 1, diagonal + (same ? 0 : 1)});
      diagonal = std::exchange(row[j + 1], best);
    }
  }
  return row.back();
}

/// A mapping's entries, strongest first, as PyYAML reads them: a later key wins, and merged (`<<`) keys lose.
void collect_entries(const YAML::Node& map, std::string_view file, int& merges_left, YamlEntries& entries) {
  if (!map.IsMap()) return;
  --merges_left;
  if (merges_left < 0) fail_input("{}: too many `<<` merges, or one that merges itself; write the keys out", file);
  const std::size_t first = entries.size();
  std::vector<YAML::Node> merged;
  YamlEntries own;
  for (const auto& entry : map) {
    if (!entry.first.IsScalar()) continue;
    if (entry.first.Scalar() != "<<") {
      own.emplace_back(entry.first.Scalar(), entry.second);
    } else if (entry.second.IsSequence()) {
      for (const auto& item : entry.second) merged.push_back(item);
    } else {
      merged.push_back(entry.second);
    }
  }
  // Assigning to a YAML::Node changes its document, so nothing here may move existing entries.
  entries.reserve(first + own.size());
  for (auto entry = own.rbegin(); entry != own.rend(); ++entry) entries.push_back(*entry);
  for (const auto& other : merged) collect_entries(other, file, merges_left, entries);
}

std::string hint_for(const std::string& key, const YamlEntries& entries) {
  for (const auto& entry : entries) {
    if (near_miss(entry.first, {&key, 1})) return fmt::format("found {}: did you mean {}?", entry.first, key);
  }
  return {};
}

/// PyYAML takes a lone CR as a line's end, and yaml-cpp does not.
std::string with_known_line_ends(std::string text) {
  const bool is_wide = text.find('\0') != std::string::npos;
  for (std::size_t i = 0; i < text.size() && !is_wide; ++i) {
    if (text[i] == '\r' && text[i + 1] != '\n') text[i] = '\n';
  }
  return text;
}

}  // namespace

YamlEntries entries_of(const YAML::Node& map, std::string_view file) {
  YamlEntries entries;
  int merges_left = limits::config_nesting;
  collect_entries(map, file, merges_left, entries);
  return entries;
}

const YAML::Node* lookup(const YamlEntries& entries, std::string_view key) {
  const auto found = std::ranges::find(entries, key, &YamlEntries::value_type::first);
  return found == entries.end() ? nullptr : &found->second;
}

YAML::Node parse_yaml(std::string_view text, std::string_view file) {
  if (text.size() > limits::config_bytes) {
    fail_input("{}: it has {} bytes, and a config may have {}; shorten it", file, text.size(), limits::config_bytes);
  }
  // The parser takes about a kilobyte for each value, and can read a whole [ ] before it reports any of it.
  const auto separates = [](char mark) { return std::string_view(",:?-[{").find(mark) != std::string_view::npos; };
  if (std::ranges::count_if(text, separates) > limits::config_values) {
    fail_input("{}: it is past the limit of {} values; shorten it", file, limits::config_values);
  }
  const std::string source = with_known_line_ends(std::string(text));
  try {
    std::istringstream stream(source);
    NestingGuard guard(file);
    YAML::Parser(stream).HandleNextDocument(guard);
    refuse_pasted_marks(source, file, true);
    return YAML::Load(source);
  } catch (const YAML::Exception& error) {
    refuse_pasted_marks(source, file, false);
    fail_input("{}: line {} is not valid YAML ({}); correct it", file, error.mark.line + 1, error.msg);
  }
}

std::optional<std::string> near_miss(std::string_view word, std::span<const std::string> known) {
  std::optional<std::string> nearest;
  std::size_t least = word.size() < 6 ? 2 : 3;
  for (const std::string& candidate : known) {
    if (word.size() > candidate.size() + 2) continue;
    if (const std::size_t distance = edit_distance(word, candidate); distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

double YamlValue::number() const {
  std::string_view digits = node_.IsScalar() ? std::string_view(node_.Scalar()) : std::string_view();
  if (digits.starts_with('+')) digits.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error != std::errc() || end != digits.end() || !std::isfinite(value)) refuse("a number, such as 0.5");
  return value;
}

int YamlValue::integer() const {
  const double value = number();
  if (value != std::floor(value) || std::abs(value) > 1e9) refuse("a whole number of at most nine digits");
  if (const std::string& digits = node_.Scalar(); digits.size() > 1 && digits[0] == '0' && std::isdigit(digits[1])) {
    refuse("it without the leading zero, which makes it octal in Python");
  }
  return static_cast<int>(value);
}

bool YamlValue::boolean() const {
  bool value = false;
  if (YAML::convert<bool>::decode(node_, value)) return value;
  if (!node_.IsScalar() || (node_.Scalar() != "0" && node_.Scalar() != "1")) refuse("true or false");
  return node_.Scalar() == "1";
}

std::string YamlValue::text() const {
  if (!node_.IsScalar() || node_.Scalar().empty()) refuse("a name");
  return node_.Scalar();
}

std::vector<YamlValue> YamlValue::list() const {
  if (!node_.IsSequence() || node_.size() == 0 || node_.size() > limits::channels) {
    refuse(fmt::format("a list of 1 to {} entries, in [ ]", limits::channels));
  }
  std::vector<YamlValue> items;
  for (const auto& item : node_) items.emplace_back(item, file_, fmt::format("{}[{}]", key_, items.size()));
  return items;
}

std::array<YamlValue, 2> YamlValue::pair() const {
  if (!node_.IsSequence() || node_.size() != 2) refuse("two numbers, as [x, y]");
  const std::vector<YamlValue> items = list();
  return {items[0], items[1]};
}

std::vector<std::pair<YamlValue, YamlValue>> YamlValue::mapping() const {
  if (!node_.IsMap() || node_.size() == 0 || node_.size() > limits::channels) {
    refuse(fmt::format("a mapping of 1 to {} entries", limits::channels));
  }
  std::vector<std::pair<YamlValue, YamlValue>> entries;
  for (const auto& entry : node_) YamlValue(entry.first, file_, "a key of " + key_).text();
  // As in PyYAML, a key that comes again, or is merged and written, keeps its first place and takes its last value.
  const YamlEntries strongest_first = entries_of(node_, file_);
  std::set<std::string> seen;
  for (auto entry = strongest_first.rbegin(); entry != strongest_first.rend(); ++entry) {
    const std::string& name = entry->first;
    if (!seen.insert(name).second) continue;
    if (seen.size() > limits::channels) refuse(fmt::format("a mapping of 1 to {} entries", limits::channels));
    entries.emplace_back(YamlValue(YAML::Node(name), file_, "a key of " + key_),
                         YamlValue(*lookup(strongest_first, name), file_, key_ + "." + name.substr(0, 60)));
  }
  return entries;
}

void YamlValue::refuse(std::string_view wanted) const {
  std::string found = node_.IsMap() ? "a mapping" : "empty";
  if (node_.IsScalar()) found = fmt::format("'{}'", node_.Scalar().substr(0, 60));
  if (const auto mark = invisible_character_in(found)) found += fmt::format(", which has {}", *mark);
  if (node_.IsSequence()) found = fmt::format("a list of {}", node_.size());
  fail_input("{}: {} is {}; write {}", file_, key_, found, wanted);
}

std::size_t position_among(const YamlValue& value, std::span<const std::string_view> names) {
  const std::string word = value.text();
  const auto found = std::ranges::find(names, word);
  if (found != names.end()) return found - names.begin();
  const auto meant = near_miss(word, std::vector<std::string>(names.begin(), names.end()));
  value.refuse(fmt::format("one of {}{}", fmt::join(names, ", "), meant ? " (did you mean " + *meant + "?)" : ""));
}

YamlSection::YamlSection(const YAML::Node& root, std::string file, std::string name)
    : file_(std::move(file)),
      name_(std::move(name)),
      is_listed_(std::ranges::count(config_keys, name_, &ConfigKey::section) > 0) {
  const YamlEntries sections = entries_of(root, file_);
  const YAML::Node* section = lookup(sections, name_);
  if (section == nullptr) {
    const std::string hint = hint_for(name_, sections);
    fail_input("{}: the section {} is missing; {}", file_, name_, hint.empty() ? "give an l5kit config" : hint);
  }
  if (!section->IsMap()) YamlValue(*section, file_, name_).refuse("a mapping of keys to values");
  entries_ = entries_of(*section, file_);
}

YamlSection::YamlSection(const YamlValue& mapping) : file_(mapping.file_), name_(mapping.key_) {
  if (!mapping.is_mapping()) mapping.refuse("a mapping of keys to values");
  entries_ = entries_of(mapping.node_, file_);
}

std::optional<YamlValue> YamlSection::find(const std::string& key) {
  const auto is_this_key = [&](const ConfigKey& known) { return known.section == name_ && known.name == key; };
  if (is_listed_ && std::ranges::none_of(config_keys, is_this_key)) {
    fail(ErrorKind::internal, "config_keys lacks {}.{}", name_, key);
  }
  asked_.push_back(key);
  if (const YAML::Node* node = lookup(entries_, key)) return YamlValue(*node, file_, name_ + "." + key);
  absent_.push_back(key);
  return std::nullopt;
}

YamlValue YamlSection::require(const std::string& key, std::string_view example) {
  if (auto value = find(key)) return *value;
  const std::string hint = hint_for(key, entries_);
  fail_input("{}: {}.{} is missing; {}", file_, name_, key,
             hint.empty() ? fmt::format("add it, such as `{}: {}`", key, example) : hint);
}

void YamlSection::refuse_others() const {
  for (const auto& [key, value] : entries_) {
    if (std::ranges::count(asked_, key) > 0) continue;
    fail_input("{}: {}.{} is not a known key; write only {}", file_, name_, key.substr(0, 60), fmt::join(asked_, ", "));
  }
}

void YamlSection::refuse_near_misses(std::span<const std::string> unused_keys) const {
  for (const auto& [key, value] : entries_) {
    if (std::ranges::count(asked_, key) + std::ranges::count(unused_keys, key) > 0) continue;
    if (const auto meant = near_miss(key, absent_)) {
      fail_input("{}: {}.{} is not a known key; did you mean {}?", file_, name_, key, *meant);
    }
  }
}

}  // namespace rasterfeed
