// l5kit's raster samples. The renderers draw the picture, so its settings are members of the Config itself, and this
// format writes only the matrices that lead to its pixels.
#include <fmt/ranges.h>

#include <algorithm>

#include "common/base/log.h"
#include "common/config/paints.h"
#include "formats/core/format.h"
#include "formats/raster/layer_reader.h"
#include "producer/sample/route/route.h"

namespace rasterfeed {
namespace {

bool names_what_to_draw(const YamlNode& value) {
  return std::ranges::any_of(words_in(value), [](const std::string& word) {
    return std::ranges::count(paint_stems(), word.substr(0, word.find('.'))) > 0;
  });
}

// l5kit's configs for vectors have its raster's keys too.
constexpr ConfigKey raster_keys[] = {
    {"model_params", "render_ego_history", IfUnused::allowed},
    {"raster_params", "raster_size", IfUnused::allowed},
    {"raster_params", "pixel_size", IfUnused::allowed},
    {"raster_params", "ego_center", IfUnused::allowed},
    {"raster_params", "map_type", IfUnused::allowed},
    {"raster_params", "satellite_map_key", IfUnused::allowed},
    {"raster_params", "set_origin_to_bottom", IfUnused::allowed},
    {"raster_params", "history_box_frames"},
    {"raster_params", "box_classes"},
    {.section = "raster_params", .name = "layers", .is_ours = names_what_to_draw},
};

bool has_raster_keys(const YamlNode& root) {
  const YamlNode* raster = root.find("raster_params");
  return raster != nullptr && (raster->find("raster_size") != nullptr || raster->find("map_type") != nullptr);
}

void read_geometry(const YamlSection& raster, Config& config) {
  const auto size = raster.require("raster_size", "[224, 224]").pair();
  config.raster_size = {size[0].integer(), size[1].integer()};
  const auto pixel = raster.require("pixel_size", "[0.5, 0.5]").pair();
  config.pixel_size = pixel[0].number();
  if (pixel[1].number() != config.pixel_size) pixel[1].refuse("the same size for both axes: pixels are square");
  const auto centre = raster.require("ego_center", "[0.25, 0.5]").pair();
  config.ego_center = {centre[0].number(), centre[1].number()};
}

void read_channels(const YamlSection& raster, Config& config) {
  config.map_type = static_cast<MapType>(position_among(raster.require("map_type", "py_semantic"), map_type_names));
  if (draws_satellite(config)) raster.read("satellite_map_key", config.satellite_map_key);
  if (const auto steps = raster.find("history_box_frames")) {
    for (const YamlValue& step : steps->list()) config.history_box_frames.push_back(step.integer());
  }
  if (const auto groups = raster.find("box_classes")) {
    for (const YamlValue& group : groups->list()) {
      config.box_classes.push_back(all_among<AgentClass>(group, agent_class_names));
    }
  }
  if (const auto layers = raster.find("layers")) {
    for (const YamlValue& layer : layers->list()) config.layers.push_back(read_layer(layer));
  }
}

class Raster : public Format {
 public:
  struct Settings {};

  static Settings parse(const ConfigFile& file, Config& config) {
    const YamlSection model = file.required_section("model_params");
    const YamlSection raster = file.required_section("raster_params");
    model.require("history_num_frames", "10");
    model.require("future_num_frames", "50");
    read_geometry(raster, config);
    read_channels(raster, config);
    raster.require("filter_agents_threshold", "0.5");

    // Configs from before l5kit 1.2 lack these two keys.
    std::vector<std::string_view> assumed;
    config.set_origin_to_bottom = false;
    if (!model.read("render_ego_history", config.render_ego_history)) assumed.emplace_back("render_ego_history: true");
    if (!raster.read("set_origin_to_bottom", config.set_origin_to_bottom)) {
      assumed.emplace_back("set_origin_to_bottom: false");
    }
    if (!assumed.empty()) {
      log::warn_once(fmt::format("this config is older than l5kit 1.5.0: taking {}. Pictures follow 1.5.0",
                                 fmt::join(assumed, ", ")));
    }
    return {};
  }

  Raster(Settings /*settings*/, const FormatContext& context)
      : config_(context.config), common_(context.common), group_(context.fields.add_group()) {
    common_.add_subject_defaults(context.fields);
    context.fields.make_default(common_.frame_index, common_.target_velocities, common_.target_availabilities,
                                common_.history_velocities, common_.history_availabilities, common_.future_extents,
                                common_.curr_speed);
    const auto [seen, height, width] = image_shape(config_);
    if (seen > 0) group_.add<std::uint8_t>("image", Role::input, {seen, height, width}, {.origin = Origin::picture});
    int first_channel = seen;
    for (const auto& [key, role] : {std::pair{"goal_image", Role::goal}, {"target_image", Role::target}}) {
      const int channels = layer_channels(config_, role);
      if (channels == 0) continue;
      context.fields.add_group().add<std::uint8_t>(key, role, {channels, height, width},
                                                   {.origin = Origin::picture, .first_channel = first_channel});
      first_channel += channels;
    }
  }

  Needs needs() const override {
    StoreNeeds stores = layer_channels(config_, Role::goal) > 0 ? route_needs : StoreNeeds{};
    for (const std::vector<ResolvedPaint>& layer : resolve_layers(config_)) {
      for (const ResolvedPaint& paint : layer)
        stores = stores | StoreNeeds{paint.needs_features(), paint.needs_details()};
    }
    return {stores};
  }

  void write(const View& view, Record& record) const override {
    if (!record.has(group_)) return;
    const Matrix<3> raster_from_world = product(raster_from_local(view.config), common_.sample_from_world(record));
    write_matrix(raster_from_world, record.values(raster_from_world_));
    write_matrix(raster_from_world, record.values(world_to_image_));
    write_matrix(product(raster_from_world, read_matrix(record.values(common_.world_from_agent))),
                 record.values(raster_from_agent_));
  }

 private:
  const Config& config_;
  const CommonKeys& common_;
  Fields::Group group_;
  Key<double> world_to_image_ = group_.add<double>("world_to_image", Role::identity, {3, 3});
  Key<double> raster_from_agent_ = group_.add<double>("raster_from_agent", Role::identity, {3, 3});
  Key<double> raster_from_world_ = group_.add<double>("raster_from_world", Role::identity, {3, 3});
};

}  // namespace

extern const FormatType raster_format = format_type<Raster>(
    {.name = "raster", .config_keys = raster_keys, .is_implied = has_raster_keys, .family = "l5kit"});

}  // namespace rasterfeed
