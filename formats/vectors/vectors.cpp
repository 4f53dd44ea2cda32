// l5kit's vectorised samples, which Urban Driver takes.
#include <algorithm>
#include <cmath>

#include "formats/vectors/keys.h"
#include "producer/sample/world/motion.h"

namespace rasterfeed {
namespace vectors {
namespace {

// l5kit's configs for rasters may have these keys too.
constexpr ConfigKey config_keys[] = {
    {"model_params", "history_num_frames_ego", IfUnused::allowed_in_family},
    {"model_params", "history_num_frames_agents", IfUnused::allowed_in_family},
    {"data_generation_params", "other_agents_num"},
    {"data_generation_params", "max_agents_distance"},
    {"data_generation_params.lane_params", "max_num_lanes"},
    {"data_generation_params.lane_params", "max_points_per_lane"},
    {"data_generation_params.lane_params", "max_num_crosswalks"},
    {"data_generation_params.lane_params", "max_points_per_crosswalk"},
    {"data_generation_params.lane_params", "max_retrieval_distance_m"},
};

bool has_vector_keys(const YamlNode& root) {
  return root.find("raster_params") != nullptr && root.find("data_generation_params") != nullptr;
}

class Vectors : public Format {
 public:
  using Settings = vectors::Settings;

  static Settings parse(const ConfigFile& file, Config& config) {
    const YamlSection model = file.required_section("model_params");
    const YamlSection raster = file.required_section("raster_params");
    if (file.root.find("data_generation_params") == nullptr) {
      fail_input("{}: the section data_generation_params is missing, and vectors need it; docs/samples.md shows one",
                 file.name);
    }
    const YamlSection data = file.section("data_generation_params");
    const YamlSection lanes(data.require("lane_params", "{max_num_lanes: 30, ...}"));
    const int ego_steps = model.require("history_num_frames_ego", "1").integer(0, limits::history_frames);
    const int agent_steps = model.require("history_num_frames_agents", "3").integer(0, limits::history_frames);
    config.key_history = {.steps = std::max(ego_steps, agent_steps), .subject_steps = ego_steps};
    if (config.formats.size() == 1) config.history_num_frames = config.key_history.steps;
    model.require("future_num_frames", "50");
    raster.require("filter_agents_threshold", "0.5");
    return {agent_steps,
            data.require("other_agents_num", "30").integer(0, limits::vector_elements),
            lanes.require("max_num_lanes", "30").integer(0, limits::vector_elements),
            lanes.require("max_points_per_lane", "20").integer(2, limits::vector_points),
            lanes.require("max_num_crosswalks", "20").integer(0, limits::vector_elements),
            lanes.require("max_points_per_crosswalk", "20").integer(0, limits::vector_points),
            data.require("max_agents_distance", "35").number(0, limits::vector_metres),
            lanes.require("max_retrieval_distance_m", "35").number(0, limits::vector_metres)};
  }

  Vectors(const Settings& settings, const FormatContext& context) : keys_(settings, context) {
    context.common.add_subject_defaults(context.fields);
  }

  Needs needs() const override { return {.stores = {.features = true}, .agent_paths = true}; }

  void write(const View& view, Record& record) const override {
    if (record.has(keys_.subject)) write_subject(view, record);
    write_other_agents(view, keys_, record);
    write_map(view, keys_, record);
  }

  std::optional<SketchStyle> sketch_style() const override {
    using enum LineKind;
    const double reach = std::max(keys_.settings.max_agents_distance, keys_.settings.max_retrieval_distance_m);
    return {{3 * std::clamp(reach, 10.0, 200.0),
             0.5,
             {subject, other_agents, target_path, lane_centre, road_line, crosswalk, green_light, yellow_light,
              red_light}}};
  }

  void sketch(const SampleValues& sample, Sketch& sketch) const override {
    using enum LineKind;
    using enum Sketch::Form;
    const auto each_line = [&sample](const LineKeys& keys, std::size_t lines, const auto& add) {
      for (std::size_t line = 0; line < lines; ++line) {
        add(row_of(sample[keys.values], lines, line), row_of(sample[keys.available], lines, line), line);
      }
    };
    // A past begins with the present.
    const auto add_agent = [&sketch](auto poses, auto mask, auto extents, LineKind line_kind) {
      sketch.add(poses, mask, line_kind, open, 0.7);
      if (mask[0]) sketch.add_box({poses[0], poses[1]}, extents[0], extents[1], poses[2], line_kind);
    };
    const Settings& settings = keys_.settings;
    each_line(keys_.boundaries, 2 * settings.max_num_lanes,
              [&](auto points, auto mask, std::size_t) { sketch.add(points, mask, road_line, open, 0.5); });
    each_line(keys_.middles, settings.max_num_lanes, [&](auto points, auto mask, std::size_t) {
      constexpr std::array by_light = {lane_centre, green_light, yellow_light, red_light, lane_centre};
      sketch.add(points, mask, by_light.at(static_cast<std::size_t>(points[2])), arrow);
    });
    each_line(keys_.corners, settings.max_num_crosswalks,
              [&](auto points, auto mask, std::size_t) { sketch.add(points, mask, crosswalk, closed); });
    each_line(keys_.others_polyline, keys_.agents, [&](auto poses, auto mask, std::size_t agent) {
      add_agent(poses, mask, row_of(sample[keys_.others_past.extents], keys_.agents, agent), other_agents);
    });
    add_agent(sample[keys_.polyline], sample[keys_.polyline_availability], sample[keys_.common.history_extents],
              subject);
    sketch.add(sample[keys_.common.target_positions], sample[keys_.target_availabilities], target_path, dots);
  }

 private:
  /// These keys repeat some of the common ones in other forms.
  void write_subject(const View& view, const Record& record) const {
    const CommonKeys& common = keys_.common;
    *record.values(keys_.type) = static_cast<std::int64_t>(view.subject.agent_class);
    std::copy_n(record.values(common.future_extents), 2 * keys_.future, record.values(keys_.target_extents));
    std::copy_n(record.values(common.target_availabilities), keys_.future, record.values(keys_.target_availabilities));
    for (const Key<bool> mask : {keys_.history_availabilities, keys_.polyline_availability}) {
      std::copy_n(record.values(common.history_availabilities), keys_.past, record.values(mask));
    }
    write_polyline(record.values(common.history_positions), record.values(common.history_yaws), keys_.past,
                   record.values(keys_.polyline));
    *record.values(keys_.present_speed) = present_speed(view, record);
    const float* next = record.values(common.target_velocities);
    if (keys_.future > 0) *record.values(keys_.future_speed) = std::sqrt(next[0] * next[0] + next[1] * next[1]);
  }

  /// Equals `curr_speed` if the history has the previous step. Otherwise that key is absent, or has l5kit's value.
  float present_speed(const View& view, const Record& record) const {
    if (subject_history_steps(view.config) > 0 && record.values(keys_.common.history_availabilities)[1] != 0) {
      return *record.values(keys_.common.curr_speed);
    }
    const std::uint64_t now = view.subject.frame;
    const auto [x, y] =
        velocity_since_last_pose(view, view.subject.find_in(view.world, now).value(), now).value_or(Point{});
    return static_cast<float>(std::sqrt(x * x + y * y) * view.augmentation.scale);
  }

  Keys keys_;
};

}  // namespace
}  // namespace vectors

extern const FormatType vectors_format = format_type<vectors::Vectors>({.name = "vectors",
                                                                        .config_keys = vectors::config_keys,
                                                                        .is_implied = vectors::has_vector_keys,
                                                                        .family = "l5kit"});

}  // namespace rasterfeed
