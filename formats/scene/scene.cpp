// The scene sample. It does what must search the store or walk along thousands of points, and leaves arithmetic on
// columns to the user.
#include "formats/scene/sketch.h"
#include "formats/scene/writers.h"
#include "producer/sample/route/route.h"

namespace rasterfeed {
namespace scene {
namespace {

class SceneFormat : public Format {
 public:
  using Settings = scene::Settings;

  static Settings parse(const ConfigFile& file, Config& config) { return read_settings(file, config); }

  SceneFormat(Settings settings, const FormatContext& context) : keys_(std::move(settings), context) {}

  Needs needs() const override {
    const StoreNeeds own{.features = keys_.settings.has_map(), .details = true};
    return {.stores = keys_.settings.route_points > 0 ? own | route_needs : own, .agent_paths = true};
  }

  std::optional<SubjectChoice> subjects() const override { return {{keys_.settings.subjects, keys_.settings.present}}; }
  std::string settings_text() const override { return text_of(keys_.settings); }

  void write(const View& view, Record& record) const override {
    const Settings& settings = keys_.settings;
    const SampleFrame frame(view, settings.frame);
    if (settings.frame == Frame::world || (settings.frame == Frame::ego && !view.subject.ego)) {
      write_matrix(frame.from_world(), record.values(keys_.common.agent_from_world));
      write_matrix(inverse(frame.from_world()), record.values(keys_.common.world_from_agent));
    }
    static thread_local Timeline timeline;
    timeline.find(view, settings);
    const Sample sample{view, keys_, frame, timeline, record};
    write_agents(sample);

    const auto groups = {&keys_.map, &keys_.lights, &keys_.links, &keys_.route};
    if (!settings.has_map() || std::ranges::none_of(groups, [&](auto* group) { return record.has(*group); })) {
      return write_route(sample, nullptr);
    }
    static thread_local ChosenPolylines polylines;
    polylines.choose(view.world, settings, view.subject.state.position);
    write_map(sample, polylines);
    write_links(sample, polylines);
    write_route(sample, &polylines);
  }

  std::optional<SketchStyle> sketch_style() const override { return sketch_style_of(keys_.settings); }
  void sketch(const SampleValues& sample, Sketch& sketch) const override { sketch_sample(keys_, sample, sketch); }

 private:
  Keys keys_;
};

}  // namespace
}  // namespace scene

extern const FormatType scene_format =
    format_type<scene::SceneFormat>({.name = "scene", .config_keys = scene::config_keys});

}  // namespace rasterfeed
