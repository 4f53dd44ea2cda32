// The scene sample. It does what must search the store or walk along thousands of points, and leaves arithmetic on
// columns to the user.
#include <algorithm>

#include "formats/scene/sketch.h"
#include "formats/scene/writers.h"
#include "producer/sample/route/route.h"
#include "producer/sample/world/store_reader.h"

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
    return {.stores = keys_.settings.route_points > 0 ? own | route_needs : own,
            .agent_paths = true,
            .recorded = keys_.settings.is_recorded};
  }

  std::optional<SubjectChoice> subjects() const override {
    const Settings& settings = keys_.settings;
    return {{settings.subjects, settings.present, settings.prefers_focal, settings.seen_after,
             settings.has_whole_future ? settings.future_steps() * settings.step : 0}};
  }
  bool selects(bool /*ego*/) const override { return !keys_.settings.classes.empty(); }
  void select(std::uint64_t /*scene*/, std::span<const AgentClass> subjects, std::vector<bool>& kept) const override {
    for (std::size_t i = 0; selects(false) && i < subjects.size(); ++i) {
      if (!std::ranges::binary_search(keys_.settings.classes, subjects[i])) kept[i] = false;
    }
  }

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
    Sample sample{view, keys_, frame, timeline, record};
    const SceneArrays& scene = view.world.scene();
    if (settings.is_recorded && scene.reader != nullptr) sample.recorded = scene.reader->recorded(scene.number);
    write_origins(sample);
    write_agents(sample);

    const auto groups = {&keys_.map, &keys_.lights, &keys_.links, &keys_.route, &keys_.stop_signs};
    if (!settings.has_map() || std::ranges::none_of(groups, [&](auto* group) { return record.has(*group); })) {
      return write_route(sample, nullptr);
    }
    static thread_local ChosenPolylines polylines;
    polylines.choose(view.world.features(), settings, view.subject.state.position, sample.recorded);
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
