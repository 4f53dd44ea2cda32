// A config also serves the user's own code, so a key outside its section is not always a mistake. It is let through
// where it repeats the value in the right section, as a YAML anchor does. In a section of the user's own it is let
// through whenever the right section has the key, since that section may hold other settings for their code to swap in.
#include "common/config/misplaced_keys.h"

#include <map>

#include "common/base/fail.h"
#include "common/base/limits.h"
#include "common/config/elements.h"
#include "common/config/keys.h"
#include "common/config/yaml_section.h"

namespace rasterfeed {
namespace {

/// The scalars in a value, keys included. Aliases can make a short text endless, so `budget` bounds the walk.
void collect_scalars(const YAML::Node& node, int depth_left, int& budget, std::vector<YAML::Node>& scalars) {
  if (node.IsScalar()) scalars.push_back(node);
  for (const auto& item : node) {
    --budget;
    if (budget < 0 || depth_left == 0) return;
    if (node.IsMap()) collect_scalars(item.first, depth_left - 1, budget, scalars);
    collect_scalars(node.IsMap() ? item.second : item, depth_left - 1, budget, scalars);
  }
}

std::vector<YAML::Node> scalars_in(const YAML::Node& node) {
  constexpr int deepest = 6;  // A number lies in a colour, in colours, in options, in a mapping, in a list, in layers.
  int budget = limits::channels * 8;
  std::vector<YAML::Node> scalars;
  collect_scalars(node, deepest, budget, scalars);
  return scalars;
}

template <typename Type>
bool are_equal_as(const YAML::Node& a, const YAML::Node& b) {
  Type first{}, second{};
  return YAML::convert<Type>::decode(a, first) && YAML::convert<Type>::decode(b, second) && first == second;
}

bool are_equal(const YAML::Node& a, const YAML::Node& b) {
  return std::ranges::equal(scalars_in(a), scalars_in(b), [](const YAML::Node& x, const YAML::Node& y) {
    return x.Scalar() == y.Scalar() || are_equal_as<double>(x, y) || are_equal_as<bool>(x, y);
  });
}

/// `layers` is also a usual name for the depth of a network. It is ours only if it names something to draw.
bool is_meant_for_us(const ConfigKey& key, const YAML::Node& value) {
  // Where vectors are asked for, the lack of these two is an error anyway. Elsewhere they are not read.
  if (key.name.starts_with("history_num_frames_")) return false;
  if (key.name != "layers") return true;
  return std::ranges::any_of(scalars_in(value), [](const YAML::Node& word) {
    const std::string stem = word.Scalar().substr(0, word.Scalar().find('.'));
    return find_named<Element>(element_names, stem) || find_named<AgentClass>(agent_class_names, stem);
  });
}

class MisplacedKeyCheck {
 public:
  MisplacedKeyCheck(const YAML::Node& root, std::string_view file) : file_(file), sections_(entries_of(root, file)) {
    for (const ConfigKey& key : config_keys) {
      const YAML::Node* section = lookup(sections_, key.section);
      if (section != nullptr && !ours_.contains(key.section)) ours_.emplace(key.section, entries_of(*section, file));
    }
  }

  void run() const {
    check("", sections_, true);
    for (const auto& [name, entries] : ours_) check(name, entries, true);
    for (const auto& [name, section] : sections_) {
      if (!ours_.contains(name) && section.IsMap()) check(name, written_entries(section), false);
    }
  }

 private:
  /// It follows no merge: what a merge brings in is written in another section, and is checked there.
  static YamlEntries written_entries(const YAML::Node& section) {
    YamlEntries entries;
    for (const auto& entry : section) {
      if (entry.first.IsScalar()) entries.emplace_back(entry.first.Scalar(), entry.second);
    }
    return entries;
  }

  /// An empty `section` is the top level.
  void check(std::string_view section, const YamlEntries& entries, bool must_agree) const {
    for (const ConfigKey& key : config_keys) {
      const YAML::Node* stray = key.section == section ? nullptr : lookup(entries, key.name);
      const auto home = ours_.find(key.section);
      if (stray == nullptr || home == ours_.end()) continue;
      const YAML::Node* in_force = lookup(home->second, key.name);
      if (in_force != nullptr && (!must_agree || are_equal(*stray, *in_force))) continue;
      if (!is_meant_for_us(key, *stray)) continue;
      const std::string where = section.empty() ? "at the top level" : fmt::format("in {}", section.substr(0, 60));
      fail_input("{}: {} stands {}, where it has no effect{}; move it to {}, or rename it if it is your own", file_,
                 key.name, where, in_force != nullptr ? fmt::format(", and {} has another value", key.section) : "",
                 key.section);
    }
  }

  std::string_view file_;
  YamlEntries sections_;
  std::map<std::string_view, YamlEntries> ours_;
};

}  // namespace

void refuse_misplaced_keys(const YAML::Node& root, std::string_view file) { MisplacedKeyCheck(root, file).run(); }

}  // namespace rasterfeed
