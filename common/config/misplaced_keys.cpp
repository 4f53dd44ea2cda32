// A config also serves the user's own code, so a key outside its section is not always a mistake. It is accepted where
// it repeats the value in the right section, as a YAML anchor does. In a section of the user's own it is accepted
// whenever the right section has the key, since that section may hold other settings for their code to swap in.
#include "common/config/misplaced_keys.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdint>
#include <string>

#include "common/base/fail.h"
#include "common/config/spelling.h"

namespace rasterfeed {
namespace {

constexpr std::size_t far = SIZE_MAX;

/// The number of typos between a word and a name, or `far`. Case, dashes and underscores are ignored.
std::size_t typos_between(std::string_view word, std::string_view name) {
  const std::string typed = letters_of(word);
  const std::string meant = letters_of(name);
  const std::size_t most = meant.size() < 7 ? 1 : std::max<std::size_t>(2, meant.size() / 5);
  if (typed.size() > meant.size() + most || meant.size() > typed.size() + most) return far;
  const std::size_t typos = edit_distance(typed, meant);
  return typos <= most ? typos : far;
}

/// Tools that flatten a config write `raster_params.layers`.
std::string_view after_last_dot(std::string_view key) { return key.substr(key.rfind('.') + 1); }

/// The name that an entry was meant to have. `step_time:0.2` and `step_time = 0.2` are keys without a value to YAML.
std::string_view name_in(std::string_view key, const YamlNode& value) {
  if (value.kind == YamlNode::Kind::null) key = key.substr(0, key.find_first_of(":= \xef"));
  return after_last_dot(key);
}

bool is_meant_for_us(const ConfigKey& key, const YamlNode& value) {
  return key.is_ours == nullptr || key.is_ours(value);
}

/// Where a mapping stands in the config.
struct Place {
  std::string path = {};     ///< Empty at the top level.
  std::string section = {};  ///< The section of ours that `path` is, or misspells.
  bool is_ours = true;       ///< Whether it is the top level, or lies in one of our sections.
};

class MisplacedKeyCheck {
 public:
  MisplacedKeyCheck(const YamlNode& root, std::string_view file, const KnownKeys& known)
      : root_(root), file_(file), known_(known) {}

  void check(const YamlNode& node, const Place& place) const {
    for (std::size_t i = 0; i < node.items.size(); ++i) {
      if (node.kind == YamlNode::Kind::list) {
        check(node.items[i], {fmt::format("{}[{}]", place.path, i), "", place.is_ours});
      } else {
        check_entry(node.keys[i].text, node.items[i], place);
      }
    }
  }

 private:
  void check_entry(const std::string& typed, const YamlNode& value, const Place& place) const {
    for (const KnownKeys::Key& key : known_.keys) {
      if (key.section == place.path && key.name == typed) return require_effect(key, value);
    }
    if (std::ranges::count(known_.foreign_sections, place.path + "." + typed) > 0) return;

    const ConfigKey* meant = nullptr;
    std::size_t fewest = far;
    for (const KnownKeys::Key& key : known_.keys) {
      const std::size_t typos = key.is_read ? typos_from(key, name_in(typed, value), value, place) : far;
      if (typos == far) continue;
      if (is_harmless(key, value, place)) return;
      if (typos > fewest || (typos == fewest && key.section != place.section)) continue;
      meant = &key;
      fewest = typos;
    }
    if (meant != nullptr) refuse(*meant, typed, place);
    if (!value.items.empty()) check(value, place_within(place, typed));
  }

  Place place_within(const Place& outer, const std::string& key) const {
    const std::string name = key.substr(0, 60);
    Place inner{.path = outer.path.empty() ? name : outer.path + "." + name};
    inner.is_ours =
        outer.path.empty() ? std::ranges::count(known_.keys, inner.path, &ConfigKey::section) > 0 : outer.is_ours;
    for (const ConfigKey& known : known_.keys) {
      if (typos_between(inner.path, known.section) != far) inner.section = known.section;
    }
    return inner;
  }

  /// The nearer an entry is to the key's proper section, the more typos it may have and still be taken for that key.
  std::size_t typos_from(const ConfigKey& key, std::string_view name, const YamlNode& value, const Place& place) const {
    const bool is_home = key.section == place.section;
    if (!is_home && !place.is_ours && name != key.name) return far;
    const std::size_t typos = typos_between(name, key.name);
    if (typos == far || (key.section != place.path && !is_meant_for_us(key, value))) return far;
    const bool is_absent = value_of(key) == nullptr;
    const bool is_numbered = name.find_last_of("0123456789") == name.size() - 1;
    const bool may_slip = is_home ? !is_numbered : is_absent;
    return (is_home && is_absent) || typos <= (may_slip ? 1 : 0) ? typos : far;
  }

  bool is_harmless(const ConfigKey& key, const YamlNode& value, const Place& place) const {
    if (key.name == "inputs" && is_meant_for_us(key, value)) return words_in(value) == known_.formats;
    const YamlNode* in_force = value_of(key);
    return in_force != nullptr && (*in_force == value || (!place.is_ours && key.section != place.section));
  }

  const YamlNode* value_of(const ConfigKey& key) const {
    const YamlNode* section = root_.find(key.section.substr(0, key.section.find('.')));
    if (section != nullptr && after_last_dot(key.section) != key.section) {
      section = section->find(after_last_dot(key.section));
    }
    return section != nullptr ? section->find(key.name) : nullptr;
  }

  [[noreturn]] void refuse(const ConfigKey& key, const std::string& typed, const Place& place) const {
    constexpr std::string_view otherwise = "rename it if it is your own";
    if (key.section == place.path) {
      fail_input("{}: {}.{} is not a known key; did you mean {}? Otherwise, {}", file_, place.path, typed.substr(0, 60),
                 key.name, otherwise);
    }
    if (key.section == place.section) {
      fail_input("{}: {} is not a known section, so its {} has no effect; did you mean {}? Otherwise, {}", file_,
                 place.path, typed.substr(0, 60), key.section, otherwise);
    }
    fail_input("{}: {} stands {}, where it has no effect{}; move it to {}{}, or {}", file_, typed.substr(0, 60),
               place.path.empty() ? "at the top level" : "in " + place.path,
               value_of(key) != nullptr ? fmt::format(", and {} has another value", key.section) : "", key.section,
               typed != key.name ? fmt::format(" as {}", key.name) : "", otherwise);
  }

  void require_effect(const KnownKeys::Key& key, const YamlNode& value) const {
    // A section that is named after a format may be the user's own, in a config without that format.
    if (key.needs_format.empty() || (key.section == key.needs_format && !is_meant_for_us(key, value))) return;
    fail_input("{}: {}.{} has no effect on {} samples; delete it, or write `sample_params: {{inputs: {}}}`", file_,
               key.section, key.name, fmt::join(known_.formats, " and "), key.needs_format);
  }

  const YamlNode& root_;
  std::string_view file_;
  const KnownKeys& known_;
};

}  // namespace

void refuse_misplaced_keys(const YamlNode& root, std::string_view file, const KnownKeys& known) {
  if (root.kind == YamlNode::Kind::mapping) MisplacedKeyCheck(root, file, known).check(root, {});
}

bool resembles_a_setting(std::span<const ConfigKey> keys, std::string_view word) {
  return std::ranges::any_of(keys, [word](const ConfigKey& key) {
    return typos_between(after_last_dot(word), key.name) != far || typos_between(word, key.section) != far;
  });
}

}  // namespace rasterfeed
