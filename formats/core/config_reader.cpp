// Reads the part of a config that all formats share, and lets each chosen format read its own.
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "common/base/log.h"
#include "common/config/config_file.h"
#include "formats/core/formats.h"

namespace rasterfeed {
namespace {

std::vector<std::string_view> format_names() {
  std::vector<std::string_view> names;
  for (const FormatType* type : format_table()) names.push_back(type->name);
  return names;
}

// `inputs` and `attributes` are common names for a network's settings too. Their values tell whether they are ours.
bool names_formats(const YamlNode& value) {
  const auto is_format = [](const std::string& word) { return std::ranges::count(format_names(), word) > 0; };
  const std::set<std::string> words = words_in(value);
  return !words.empty() && std::ranges::all_of(words, is_format);
}

bool names_attributes(const YamlNode& value) {
  return std::ranges::any_of(attribute_owner_names, [&value](std::string_view owner) {
    const YamlNode* names = value.find(owner);
    return names != nullptr && names->kind == YamlNode::Kind::mapping;
  });
}

constexpr ConfigKey shared_keys[] = {
    {"model_params", "history_num_frames"},
    {"model_params", "history_step_size"},
    {"model_params", "future_num_frames"},
    {"model_params", "future_step_size"},
    {"model_params", "step_time"},
    {"raster_params", "filter_agents_threshold"},
    {"raster_params", "semantic_map_key"},
    {"raster_params", "dataset_meta_key"},
    {"raster_params", "disable_traffic_light_faces"},
    {.section = "sample_params", .name = "inputs", .is_ours = names_formats},
    {.section = "sample_params", .name = "attributes", .is_ours = names_attributes},
};

bool is_implied(const FormatType* type, const YamlNode& root) {
  return type->is_implied != nullptr ? type->is_implied(root) : root.find(type->name) != nullptr;
}

/// In the table's order, so that the order of the config's list changes nothing.
std::vector<const FormatType*> choose_formats(const ConfigFile& file) {
  const auto table = format_table();
  std::set<std::size_t> rows;
  if (const auto inputs = file.section("sample_params").find("inputs")) {
    for (const YamlValue& name : inputs->one_or_list()) rows.insert(position_among(name, format_names()));
  } else {
    const auto found = std::ranges::find_if(table, [&](const FormatType* type) { return is_implied(type, file.root); });
    rows = {found != table.end() ? static_cast<std::size_t>(found - table.begin()) : 0};
  }
  std::vector<const FormatType*> chosen;
  chosen.reserve(rows.size());
  for (const std::size_t row : rows) chosen.push_back(table[row]);
  return chosen;
}

KnownKeys known_keys(const std::vector<const FormatType*>& chosen, const YamlNode& root) {
  KnownKeys known;
  for (const ConfigKey& key : shared_keys) known.keys.push_back({key});
  for (const FormatType* type : chosen) known.formats.emplace(type->name);
  for (const FormatType* type : format_table()) {
    if (!type->foreign_section.empty()) known.foreign_sections.push_back(type->foreign_section);
    const bool is_chosen = std::ranges::count(chosen, type) > 0;
    const bool is_in_family =
        !type->family.empty() && std::ranges::count(chosen, type->family, &FormatType::family) > 0;
    for (const ConfigKey& key : type->config_keys) {
      const bool may_stand = is_chosen || key.if_unused == IfUnused::allowed ||
                             (is_in_family && (key.if_unused == IfUnused::allowed_in_family || is_implied(type, root)));
      known.keys.push_back({key, is_chosen || is_in_family, may_stand ? "" : type->name});
    }
  }
  return known;
}

void read_shared_keys(const ConfigFile& file, Config& config) {
  const YamlSection model = file.section("model_params");
  model.read("history_num_frames", config.history_num_frames);
  model.read("future_num_frames", config.future_num_frames);
  model.read("history_step_size", config.history_step_size);
  model.read("future_step_size", config.future_step_size);
  // No l5kit ever read history_delta_time, so old configs hold any value there. It must not stand in for this key.
  model.read("step_time", config.step_time);
  const YamlSection raster = file.section("raster_params");
  raster.read("filter_agents_threshold", config.filter_agents_threshold);
  raster.read("disable_traffic_light_faces", config.disable_traffic_light_faces);
  if (const auto named = file.section("sample_params").find("attributes")) config.attributes = read_attributes(*named);
}

/// l5kit's and MTR's sections hold their users' keys too, but the section that is named after a format is all its own.
void refuse_unknown_keys(const ConfigFile& file, const FormatType& type) {
  const YamlNode* section = file.root.find(type.name);
  if (section == nullptr || section->keys.empty()) return;
  std::vector<std::string_view> known;
  for (const ConfigKey& key : type.config_keys) {
    if (key.section == type.name) known.push_back(key.name);
  }
  if (known.empty()) return;
  for (const auto& [name, value] : YamlValue(*section, file.name, std::string(type.name)).mapping()) {
    if (std::ranges::count(known, name.text()) == 0) value.refuse_key(fmt::format("{}", fmt::join(known, ", ")));
  }
}

}  // namespace

std::vector<ConfigKey> all_config_keys() {
  std::vector<ConfigKey> keys(std::begin(shared_keys), std::end(shared_keys));
  for (const FormatType* type : format_table())
    keys.insert(keys.end(), type->config_keys.begin(), type->config_keys.end());
  return keys;
}

Config parse_config(std::string_view text, std::string_view name) {
  const ConfigFile file{parse_yaml(text, name, all_config_keys()), std::string(name)};
  const std::vector<const FormatType*> chosen = choose_formats(file);
  refuse_misplaced_keys(file.root, name, known_keys(chosen, file.root));
  for (const FormatType* type : chosen) refuse_unknown_keys(file, *type);

  Config config{.formats = {}};
  for (const FormatType* type : chosen) config.formats.push_back({std::string(type->name)});
  read_shared_keys(file, config);
  for (std::size_t i = 0; i < chosen.size(); ++i) config.formats[i].settings = chosen[i]->parse(file, config);
  check_config(config, name);

  // A config that needs no map may have anything in these two.
  const bool needs_map = Formats(config).needs_map();
  const YamlSection raster = file.section("raster_params");
  if (needs_map) raster.read("semantic_map_key", config.semantic_map_key);
  if (needs_map || draws_satellite(config)) raster.read("dataset_meta_key", config.dataset_meta_key);
  if (config.history_step_size != 1 || config.future_step_size != 1) {
    log::warn_once("history_step_size and future_step_size are honoured; l5kit 1.5.0 takes both as 1");
  }
  return config;
}

Config load_config(const std::filesystem::path& file) { return parse_config(read_config_text(file), file.string()); }

}  // namespace rasterfeed
