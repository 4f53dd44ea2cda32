#include "common/base/limits.h"
#include "consumer/dataset/dataset_internals.h"
#include "consumer/live/live_internals.h"
#include "consumer/live/live_scene.h"
#include "consumer/read/local_renderer.h"
#include "formats/core/formats.h"
#include "producer/sample/layers/layers.h"
#include "producer/sample/out_of_range.h"

namespace rasterfeed {
namespace {

LoaderOptions loader_options_of(const LiveOptions& options) {
  for (const char* key : {"index", "source"}) {
    if (std::ranges::count(options.keys, key) > 0) fail_input("a live sample has no {}; leave that key out", key);
  }
  return {.image_dtype = options.image_dtype, .channels_last = options.channels_last, .keys = options.keys};
}

Config config_for_own_map(const Config& config) {
  check_config(config, "the config");
  if (draws_satellite(config))
    fail_input("your own map has no satellite image; use another map_type, or a dataset's map");
  return config;
}

}  // namespace

struct LiveSampler::Impl {
  template <typename... MapArguments>
  Impl(const Config& given, const LiveOptions& options, MapArguments&&... map_arguments)
      : config(given),
        ego_renderer(BatchFormat(config, true, loader_options_of(options))),
        agent_renderer(BatchFormat(config, false, loader_options_of(options))),
        map(std::forward<MapArguments>(map_arguments)...) {}

  Config config;
  LocalRenderer ego_renderer;
  LocalRenderer agent_renderer;
  LiveMap map;

  Formats formats{config};
  Layers layers{config, ego_renderer.format.layout.picture, map.satellite()};
  FrameNeeds needs{config, agent_renderer.format, map.training_data()};
  std::shared_ptr<ImagePool> pool = std::make_shared<ImagePool>();
};

LiveSampler::LiveSampler(const Dataset& dataset, const LiveOptions& options) {
  const Dataset::Impl& samples = DatasetInternals::impl(dataset);
  const Config config = samples.config(live_source(samples, options.source));
  impl_ = std::make_shared<const Impl>(config, options, dataset, options);
}

LiveSampler::LiveSampler(const Config& config, std::span<const MapElement> map, const LiveOptions& options)
    : impl_(std::make_shared<const Impl>(config_for_own_map(config), options, features_of(map))) {}

LiveSampler LiveInternals::on_encoded_map(const Config& config, std::string_view features, const LiveOptions& options) {
  return LiveSampler(std::make_shared<const LiveSampler::Impl>(config_for_own_map(config), options,
                                                               wire::decode<std::vector<MapFeature>>(features)));
}

std::int64_t LiveSampler::frames_needed() const { return static_cast<std::int64_t>(impl_->needs.most_frames()); }

Batch LiveSampler::sample(std::span<const LiveFrame> frames, std::span<const std::int64_t> track_ids) const {
  std::vector<const LiveFrame*> places(frames.size());
  std::ranges::transform(frames, places.begin(), [](const LiveFrame& frame) { return &frame; });
  return LiveInternals::sample(*this, places, track_ids);
}

Batch LiveInternals::sample(const LiveSampler& sampler, std::span<const LiveFrame* const> frames,
                            std::span<const std::int64_t> track_ids, const Agent* centre, bool tracks_may_repeat) {
  static thread_local LiveScene scene;
  const LiveSampler::Impl& live = *sampler.impl_;
  const World world = scene.read(live.map, live.needs, frames, centre, tracks_may_repeat);
  std::vector<Focus> subjects;
  for (const std::int64_t id : track_ids) subjects.push_back(scene.focus_on(world, id));
  if (centre != nullptr) subjects = {scene.focus_on_centre()};
  if (subjects.empty() || subjects.size() > limits::batch_size) {
    fail_input("there are {} tracks to sample; give 1 to {}", subjects.size(), limits::batch_size);
  }

  const bool has_agent = std::ranges::any_of(subjects, [](const Focus& focus) { return focus.row.has_value(); });
  const LocalRenderer& renderer = has_agent ? live.agent_renderer : live.ego_renderer;
  const auto build = [&](std::size_t row, std::byte* bytes, std::span<std::byte> ragged_room, DrawList& list) {
    static thread_local ShapeList shapes;
    const View view(world, live.config, subjects[row]);
    Record record(renderer.format.layout, bytes, ragged_room);
    live.formats.write(view, record);
    if (!renderer.format.draws()) return;
    live.layers.choose(view, shapes);
    if (const auto fault = project(shapes, list)) refuse_out_of_range(world, *fault);
  };
  return renderer.make(subjects.size(), *live.pool, build);
}

}  // namespace rasterfeed
