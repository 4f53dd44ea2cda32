// The input of the Motion Transformer (github.com/sshaoshuai/MTR), with one sample for each centre object.
#include <algorithm>
#include <cmath>

#include "formats/mtr/keys.h"

namespace rasterfeed {
namespace mtr {
namespace {

constexpr ConfigKey config_keys[] = {
    {"DATA_CONFIG", "POINT_SAMPLED_INTERVAL"},
    {"DATA_CONFIG", "NUM_POINTS_EACH_POLYLINE"},
    {"DATA_CONFIG", "VECTOR_BREAK_DIST_THRESH"},
    {"DATA_CONFIG", "NUM_OF_SRC_POLYLINES"},
    {"DATA_CONFIG", "CENTER_OFFSET_OF_MAP"},
    {"DATA_CONFIG", "WITHOUT_HDMAP"},
    {"DATA_CONFIG", "OBJECT_TYPE"},
    {"DATA_CONFIG", "SAMPLE_INTERVAL"},
    {"DATA_CONFIG", "MAX_OBJECTS"},
    {"DATA_CONFIG", "FIX_PEDESTRIAN_FLAG"},
    {"DATA_CONFIG", "DRIVEWAY_TYPE"},
    {"DATA_CONFIG", "HISTORY_NUM_FRAMES"},
    {"DATA_CONFIG", "FUTURE_NUM_FRAMES"},
    {"DATA_CONFIG", "STEP_TIME"},
    {"DATA_CONFIG.INFO_FILTER_DICT", "filter_info_by_object_type"},
};

/// These three keys may also be in model_params, which has already been read.
void read_times(const ConfigFile& file, Config& config) {
  const YamlSection model = file.section("model_params");
  const YamlSection data = file.section("DATA_CONFIG");
  const auto read = [&](const char* in_model, const char* in_data, auto& value, double least, double most) {
    const double before = value;
    const std::optional<YamlValue> first = model.find(in_model);
    if (data.read(in_data, value, least, most) && first && value != before) {
      first->refuse(fmt::format("the value of DATA_CONFIG.{}, which is {}, or delete one", in_data, value));
    }
  };
  if (!model.find("future_num_frames")) config.future_num_frames = 80;
  read("history_num_frames", "HISTORY_NUM_FRAMES", config.history_num_frames, 1, limits::history_frames);
  read("future_num_frames", "FUTURE_NUM_FRAMES", config.future_num_frames, 0, limits::future_frames);
  read("step_time", "STEP_TIME", config.step_time, 1e-6, 1e6);
  if (config.history_num_frames < 1) model.require("history_num_frames", "10").refuse("at least 1 for MTR's samples");
}

void read_filters(const YamlSection& data, Settings& settings) {
  if (const auto interval = data.find("SAMPLE_INTERVAL")) {
    settings.sample_interval =
        (interval->is_mapping() ? YamlSection(*interval).require("train", "1") : *interval).integer(1, 1'000'000'000);
  }
  if (const auto types = data.find("OBJECT_TYPE"))
    settings.object_type = all_among<ObjectType>(*types, object_type_names);
  const auto filters = data.find("INFO_FILTER_DICT");
  if (!filters) return;
  const auto types = YamlSection(*filters).find("filter_info_by_object_type");
  settings.filter_info_by_object_type =
      types ? all_among<ObjectType>(*types, object_type_names) : std::vector<ObjectType>();
  if (filters->size() == 0) return;
  for (const auto& [name, value] : filters->mapping()) {
    if (name.text() != "filter_info_by_object_type") value.refuse_key("filter_info_by_object_type");
  }
}

/// By MTR's numbers for the types of polylines.
std::pair<LineKind, Sketch::Form> kind_of_polyline(float type) {
  using enum LineKind;
  using enum Sketch::Form;
  if (type <= 3) return {lane_centre, arrow};
  if (type <= 17) return {type <= 13 ? road_line : type <= 16 ? road_edge : stop_sign, open};
  return {type == 18 ? crosswalk : type == 19 ? speed_bump : driveway, closed};
}

class Mtr : public Format {
 public:
  using Settings = mtr::Settings;

  static Settings parse(const ConfigFile& file, Config& config) {
    read_times(file, config);
    const YamlSection data = file.section("DATA_CONFIG");
    Settings settings;
    data.read("POINT_SAMPLED_INTERVAL", settings.point_sampled_interval, 1, limits::step_size);
    data.read("NUM_POINTS_EACH_POLYLINE", settings.num_points_each_polyline, 1, limits::vector_points);
    data.read("VECTOR_BREAK_DIST_THRESH", settings.vector_break_dist_thresh, 0, limits::vector_metres);
    data.read("NUM_OF_SRC_POLYLINES", settings.num_of_src_polylines, 1, limits::vector_elements);
    data.read("WITHOUT_HDMAP", settings.without_hdmap);
    data.read("MAX_OBJECTS", config.max_agents, 0, limits::vector_elements);
    data.read("FIX_PEDESTRIAN_FLAG", settings.fix_pedestrian_flag);
    data.read("DRIVEWAY_TYPE", settings.driveway_type, 0, 1000);
    if (const auto offset = data.find("CENTER_OFFSET_OF_MAP")) {
      for (const int axis : {0, 1}) {
        settings.center_offset_of_map[axis] =
            offset->pair()[axis].number(-limits::vector_metres, limits::vector_metres);
      }
    }
    read_filters(data, settings);
    return settings;
  }

  Mtr(Settings settings, const FormatContext& context) : keys_{std::move(settings), context.config, context.fields} {
    context.common.add_identity_defaults(context.fields);
  }

  Needs needs() const override {
    return {.stores = {.features = !keys_.settings.without_hdmap, .details = true},
            .agent_paths = true,
            .room_for_agents = true};
  }

  void write(const View& view, Record& record) const override {
    write_agents(view, keys_, record);
    write_map(view, keys_, record);
  }

  /// Finding the ego's class reads every scene, so the default filter is assumed to accept any ego.
  bool selects(bool ego) const override {
    const Settings& settings = keys_.settings;
    return !ego || settings.sample_interval != 1 || !settings.object_type.empty() ||
           settings.filter_info_by_object_type != Settings{}.filter_info_by_object_type;
  }

  void select(std::uint64_t scene, std::span<const AgentClass> subjects, std::vector<bool>& kept) const override {
    const auto is_among = [](const std::vector<ObjectType>& types) {
      return [&types](AgentClass one) { return types.empty() || std::ranges::count(types, object_type_of(one)) > 0; };
    };
    const Settings& settings = keys_.settings;
    const bool keeps_scene = scene % settings.sample_interval == 0 &&
                             std::ranges::any_of(subjects, is_among(settings.filter_info_by_object_type));
    for (std::size_t i = 0; i < subjects.size(); ++i) {
      if (!keeps_scene || !is_among(settings.object_type)(subjects[i])) kept[i] = false;
    }
  }

  std::optional<SketchStyle> sketch_style() const override {
    using enum LineKind;
    return {{160,
             0.35,
             {subject, other_agents, target_path, lane_centre, road_line, crosswalk, road_edge, stop_sign, speed_bump,
              driveway}}};
  }

  void sketch(const SampleValues& sample, Sketch& sketch) const override {
    for (std::int64_t line = 0; line < keys_.lines && !keys_.settings.without_hdmap; ++line) {
      const auto points = row_of(sample[keys_.map_polylines], keys_.lines, line);
      const auto [line_kind, form] = kind_of_polyline(points[6]);
      sketch.add(points, row_of(sample[keys_.map_polylines_mask], keys_.lines, line), line_kind, form,
                 line_kind == LineKind::lane_centre ? 0.5 : 1);
    }
    const auto room = std::ssize(sample[keys_.obj_trajs_mask]) / keys_.past;  // The dataset may have chosen the length.
    for (std::int64_t object = 0; object < room; ++object) {
      const LineKind line_kind =
          object == sample[keys_.track_index_to_predict][0] ? LineKind::subject : LineKind::other_agents;
      const auto states = row_of(sample[keys_.obj_trajs], room, object);
      const auto mask = row_of(sample[keys_.obj_trajs_mask], room, object);
      sketch.add(states, mask, line_kind, Sketch::Form::open, 0.7);
      const auto now = states.last(keys_.object_features);  // A past ends with the present.
      const auto heading = now.last(6);
      if (mask.back()) sketch.add_box({now[0], now[1]}, now[3], now[4], std::atan2(heading[0], heading[1]), line_kind);
    }
    sketch.add(sample[keys_.center_gt_trajs], sample[keys_.center_gt_trajs_mask], LineKind::target_path,
               Sketch::Form::dots);
  }

 private:
  Keys keys_;
};

}  // namespace
}  // namespace mtr

extern const FormatType mtr_format = format_type<mtr::Mtr>({
    .name = "mtr",
    .config_keys = mtr::config_keys,
    .is_implied = [](const YamlNode& root) { return root.find("DATA_CONFIG") != nullptr; },
    .foreign_section = "MODEL.MOTION_DECODER",
});

}  // namespace rasterfeed
