#include "formats/scene/settings.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "common/config/config.h"
#include "producer/sample/route/route.h"

namespace rasterfeed::scene {
namespace {

template <std::size_t count>
using Names = std::array<std::string_view, count>;

// Each list is in the order of its enum.
constexpr Names<5> subject_names = {"scored", "focal", "all", "ego", "scene"};
constexpr Names<3> frame_names = {"subject", "ego", "world"};
constexpr Names<2> seen_names = {"past", "present"};
constexpr Names<2> order_names = {"nearest", "source"};
constexpr Names<3> part_names = {"centre", "left", "right"};
constexpr Names<15> kind_names = {
    "lane",     "crosswalk",    "drivable_area",   "road_line", "road_edge",     "speed_bump",  "driveway", "stop_sign",
    "sidewalk", "parking_zone", "keep_clear_zone", "stop_line", "traffic_light", "signal_face", "other"};

constexpr Names<4> select_keys = {"classes", "prefer_focal", "seen_after", "whole_future"};
constexpr Names<4> time_keys = {"past", "future", "step", "present"};
constexpr Names<4> agent_keys = {"seen", "radius", "order", "count"};
constexpr Names<8> map_keys = {"kinds", "parts", "radius", "order", "resample", "points", "count", "links"};
constexpr Names<2> route_keys = {"points", "resample"};

/// The real maps that were tried have under three links a polyline in their densest junctions.
constexpr int links_a_polyline = 6;

/// These keys are common words in users' own settings too, so their values tell whether they are ours.
template <const auto& names>
bool has_only(const YamlNode& value) {
  const auto is_known = [](const YamlNode& word) { return std::ranges::count(names, word.text) > 0; };
  return value.keys.empty() ? is_known(value) : std::ranges::all_of(value.keys, is_known);
}

bool is_never_ours(const YamlNode& /*value*/) { return false; }

YamlSection section_of(const YamlValue& value, std::span<const std::string_view> known) {
  if (!value.is_mapping()) value.refuse(fmt::format("a mapping with some of {}", fmt::join(known, ", ")));
  if (value.size() == 0) return YamlSection(value);
  for (const auto& [name, entry] : value.mapping()) {
    if (std::ranges::count(known, name.text()) == 0) entry.refuse_key(fmt::format("{}", fmt::join(known, ", ")));
  }
  return YamlSection(value);
}

template <typename Enum>
void read_choice(const YamlSection& section, const char* key, std::span<const std::string_view> names, Enum& choice) {
  if (const auto value = section.find(key)) choice = static_cast<Enum>(position_among(*value, names));
}

/// The result is sorted and has no repeats, so that equal choices give equal settings.
template <typename Enum>
void read_choices(const YamlSection& section, const char* key, std::span<const std::string_view> names,
                  std::vector<Enum>& choices) {
  if (const auto value = section.find(key)) choices = all_among<Enum>(*value, names);
  std::ranges::sort(choices);
  choices.erase(std::unique(choices.begin(), choices.end()), choices.end());
}

/// Reads a number for which `null` stands for `none`.
template <typename Number>
void read_or_null(const YamlSection& section, const char* key, Number& setting, std::type_identity_t<Number> least,
                  std::type_identity_t<Number> most, std::type_identity_t<Number> none) {
  const auto value = section.find(key);
  if (!value) return;
  if (value->is_null()) {
    setting = none;
    return;
  }
  if (!value->is_number() || value->number() < least || value->number() > most) {
    value->refuse(fmt::format("a number from {} to {}, or null", least, most));
  }
  section.read(key, setting);
}

void read_time(const YamlValue& value, Settings& settings) {
  const YamlSection time = section_of(value, time_keys);
  time.read("step", settings.step, 0.001, 100);
  time.read("past", settings.past, 0, 1000);
  time.read("future", settings.future, 0, 1000);
  read_or_null(time, "present", settings.present, 0, 100'000'000, -1);
  if (settings.past_steps() > limits::history_frames || settings.future_steps() > limits::future_frames) {
    value.refuse(fmt::format("at most {} past and {} future steps, not {} and {}; times are seconds",
                             limits::history_frames, limits::future_frames, settings.past_steps(),
                             settings.future_steps()));
  }
  for (const auto& [key, seconds] : {std::pair("past", settings.past), {"future", settings.future}}) {
    if (seconds == 0 || settings.steps_in(seconds) > 0) continue;
    value.refuse(fmt::format("a {} of 0, or of at least one step, which is {} seconds", key, settings.step));
  }
}

void read_select(const YamlSection& select, Settings& settings) {
  if (const auto classes = select.find("classes"); classes && !classes->is_null()) {
    if (settings.subjects == SubjectChoice::Kind::scene) classes->refuse("null, since a whole scene has no subject");
    read_choices(select, "classes", agent_class_names, settings.classes);
  }
  select.read("prefer_focal", settings.prefers_focal);
  select.read("seen_after", settings.seen_after, 0, 1000);
  select.read("whole_future", settings.has_whole_future);
  if (settings.subjects >= SubjectChoice::Kind::ego) {
    if (settings.prefers_focal) select.find("prefer_focal")->refuse("false, since the subjects are no agents");
    if (settings.seen_after > 0) select.find("seen_after")->refuse("0, since the subjects are no agents");
  }
  if (settings.has_whole_future && settings.present < 0) {
    select.find("whole_future")->refuse("false, or give scene.time.present, which it moves");
  }
}

void read_agents(const YamlSection& agents, Settings& settings) {
  read_choice(agents, "seen", seen_names, settings.seen);
  read_choice(agents, "order", order_names, settings.agent_order);
  read_or_null(agents, "radius", settings.agent_radius, 0, limits::vector_metres, INFINITY);
  read_or_null(agents, "count", settings.agent_count, 1, limits::vector_elements, 0);
}

void read_map(const YamlValue& value, Settings& settings) {
  if (!value.is_mapping()) {
    if (value.is_null() || !value.boolean()) settings.kinds.clear();
    return;
  }
  const YamlSection map = section_of(value, map_keys);
  read_choices(map, "kinds", kind_names, settings.kinds);
  read_choices(map, "parts", part_names, settings.parts);
  read_choice(map, "order", order_names, settings.map_order);
  read_or_null(map, "radius", settings.map_radius, 0, limits::vector_metres, INFINITY);
  read_or_null(map, "resample", settings.resample, 0.01, 1000, 0);
  read_or_null(map, "points", settings.points, 2, limits::vector_points, 0);
  read_or_null(map, "count", settings.polyline_count, 1, limits::vector_elements, 0);

  const bool has_centres =
      std::ranges::count(settings.kinds, FeatureKind::lane) > 0 && settings.parts.front() == PartRole::line;
  const auto links = map.find("links");
  if (links && links->is_number() && links->number() > 1) {
    if (settings.polyline_count == 0) links->refuse("true, since the links of a ragged map are ragged too");
    settings.link_count = links->integer(2, 1'000'000);
  } else {
    settings.has_links = links ? links->boolean() : has_centres;
  }
  if (links && settings.has_links && !has_centres) {
    links->refuse("false, or add lane to kinds and centre to parts, since links join lanes' centre lines");
  }
}

void read_route(const YamlValue& value, Settings& settings) {
  if (!value.is_mapping() && (value.is_null() || !value.boolean())) return;
  settings.route_points = 50;
  if (!value.is_mapping()) return;
  const YamlSection route = section_of(value, route_keys);
  route.read("points", settings.route_points, 2, limits::vector_points);
  route.read("resample", settings.route_resample, 0.01, 1000);
  if ((settings.route_points - 1) * settings.route_resample > most_route_metres) {
    value.refuse(fmt::format("fewer points or a shorter resample, so that it spans at most {} m", most_route_metres));
  }
}

/// Without another format, l5kit's counts of frames mean nothing, and would only cost time.
void settle_config(const ConfigFile& file, const Settings& settings, Config& config) {
  // The step before the oldest gives the oldest its velocity.
  config.seconds_seen = {(settings.past_steps() + 1) * settings.step, settings.future_steps() * settings.step};
  if (config.formats.size() > 1) {
    const bool is_around_ego = settings.subjects >= SubjectChoice::Kind::ego;
    if (settings.frame == Frame::subject || (settings.frame == Frame::ego && is_around_ego)) return;
    file.section("scene")
        .require("frame", "subject")
        .refuse("subject, which is the frame of the config's other format");
  }
  for (const char* key : {"history_num_frames", "future_num_frames", "history_step_size", "future_step_size"}) {
    if (const auto value = file.section("model_params").find(key)) {
      value->refuse("seconds in scene.time instead, or add the format that it is for to sample_params.inputs");
    }
  }
  config.history_num_frames = config.future_num_frames = 0;
  config.has_whole_scenes = settings.subjects == SubjectChoice::Kind::scene;
}

template <typename Enum>
std::string_view name_of(Enum choice, std::span<const std::string_view> names) {
  return names[static_cast<std::size_t>(choice)];
}

template <typename Enum>
std::string list_of(const std::vector<Enum>& choices, std::span<const std::string_view> names) {
  std::vector<std::string_view> words(choices.size());
  std::ranges::transform(choices, words.begin(), [names](Enum choice) { return name_of(choice, names); });
  return fmt::format("[{}]", fmt::join(words, ", "));
}

std::string unless_none(double number, double none) { return number == none ? "null" : fmt::format("{}", number); }

}  // namespace

constexpr std::array<ConfigKey, 11> config_keys = {{
    {.section = "scene", .name = "subjects", .is_ours = has_only<subject_names>},
    {.section = "scene", .name = "frame", .is_ours = has_only<frame_names>},
    {.section = "scene", .name = "time", .is_ours = has_only<time_keys>},
    {.section = "scene", .name = "agents", .is_ours = has_only<agent_keys>},
    {.section = "scene", .name = "map", .is_ours = has_only<map_keys>},
    {.section = "scene", .name = "route", .is_ours = has_only<route_keys>},
    {.section = "scene", .name = "select", .is_ours = has_only<select_keys>},
    {.section = "scene", .name = "recorded", .is_ours = is_never_ours},
    {.section = "scene", .name = "attributes", .is_ours = is_never_ours},
    {.section = "scene", .name = "extra_keys", .is_ours = is_never_ours},
    {.section = "scene", .name = "usual_keys", .is_ours = is_never_ours},
}};

Settings read_settings(const ConfigFile& file, Config& config) {
  const YamlSection scene = file.section("scene");
  Settings settings;
  read_choice(scene, "subjects", subject_names, settings.subjects);
  read_choice(scene, "frame", frame_names, settings.frame);
  if (const auto time = scene.find("time")) read_time(*time, settings);
  if (const auto select = scene.find("select")) read_select(section_of(*select, select_keys), settings);
  scene.read("recorded", settings.is_recorded);
  if (settings.is_recorded && config.formats.size() > 1) {
    scene.find("recorded")->refuse("false, since the config's other format shows corrected values");
  }
  if (const auto agents = scene.find("agents")) read_agents(section_of(*agents, agent_keys), settings);
  if (const auto map = scene.find("map")) read_map(*map, settings);
  if (settings.link_count == 0) settings.link_count = links_a_polyline * settings.polyline_count;
  if (const auto route = scene.find("route")) read_route(*route, settings);
  if (const auto named = scene.find("attributes"); named && !named->is_empty()) {
    if (!config.attributes.empty()) named->refuse("them here or in sample_params.attributes, but not in both");
    config.attributes = read_attributes(*named);
  }
  if (const auto extra = scene.find("extra_keys"); extra && !extra->is_empty()) {
    for (const YamlValue& key : extra->one_or_list()) settings.extra_keys.push_back(key.text());
  }
  scene.read("usual_keys", settings.has_usual_keys);
  settle_config(file, settings, config);
  return settings;
}

std::string text_of(const Settings& settings) {
  const bool has_usual_room = settings.link_count == links_a_polyline * settings.polyline_count;
  const std::string links =
      has_usual_room ? fmt::format("{}", settings.has_links) : std::to_string(settings.link_count);
  const std::string map =
      fmt::format("{{kinds: {}, parts: {}, radius: {}, order: {}, resample: {}, points: {}, count: {}, links: {}}}",
                  list_of(settings.kinds, kind_names), list_of(settings.parts, part_names),
                  unless_none(settings.map_radius, INFINITY), name_of(settings.map_order, order_names),
                  unless_none(settings.resample, 0), unless_none(settings.points, 0),
                  unless_none(settings.polyline_count, 0), links);
  const std::string route = fmt::format("{{points: {}, resample: {}}}", settings.route_points, settings.route_resample);
  const std::string select =
      fmt::format("select: {{classes: {}, prefer_focal: {}, seen_after: {}, whole_future: {}}}\nrecorded: {}\n",
                  settings.classes.empty() ? "null" : list_of(settings.classes, agent_class_names),
                  settings.prefers_focal, settings.seen_after, settings.has_whole_future, settings.is_recorded);
  return select + fmt::format(
                      "subjects: {}\nframe: {}\ntime: {{past: {}, future: {}, step: {}, present: {}}}\n"
                      "agents: {{seen: {}, radius: {}, order: {}, count: {}}}\nmap: {}\nroute: {}\n",
                      name_of(settings.subjects, subject_names), name_of(settings.frame, frame_names), settings.past,
                      settings.future, settings.step, unless_none(settings.present, -1),
                      name_of(settings.seen, seen_names), unless_none(settings.agent_radius, INFINITY),
                      name_of(settings.agent_order, order_names), unless_none(settings.agent_count, 0),
                      settings.has_map() ? map : "false", settings.route_points > 0 ? route : "false");
}

}  // namespace rasterfeed::scene
