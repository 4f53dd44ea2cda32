// A live sample takes a renderer's steps and then the host assembler's, with a slot of its own in between.
#include "common/base/limits.h"
#include "consumer/assemble/batch_format.h"
#include "consumer/assemble/host/host_images.h"
#include "consumer/dataset/dataset_internals.h"
#include "consumer/live/live_internals.h"
#include "consumer/live/live_scene.h"
#include "formats/core/formats.h"
#include "producer/cpu/painter.h"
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

/// What one thread needs to make a sample.
struct LiveWorkspace {
  struct alignas(tile_bytes) Line {
    std::array<std::byte, tile_bytes> bytes;
  };

  LiveScene scene;
  ShapeList shapes;
  DrawList list;
  CpuPainter painter;
  std::vector<Line> slot;
};

}  // namespace

struct LiveSampler::Impl {
  template <typename... MapArguments>
  Impl(const Config& given, const LiveOptions& options, MapArguments&&... map_arguments)
      : config(given),
        ego_format(config, true, loader_options_of(options)),
        agent_format(config, false, loader_options_of(options)),
        map(std::forward<MapArguments>(map_arguments)...) {}

  void make(const World& world, Focus focus, const BatchFormat& format, const Batch& batch, std::size_t row,
            RaggedRows& ragged, LiveWorkspace& workspace) const;

  Config config;
  BatchFormat ego_format;
  BatchFormat agent_format;
  LiveMap map;

  Formats formats{config};
  SlotLayout layout = ego_format.spec_for({{config}}).slot();
  Layers layers{config, ego_format.layout.picture, map.satellite()};
  HostImages images{ego_format};
  FrameNeeds needs{config, agent_format, map.training_data()};
  std::shared_ptr<ImagePool> pool = std::make_shared<ImagePool>();
};

void LiveSampler::Impl::make(const World& world, Focus focus, const BatchFormat& format, const Batch& batch,
                             std::size_t row, RaggedRows& ragged, LiveWorkspace& workspace) const {
  workspace.slot.resize(std::max(workspace.slot.size(), layout.least_slot_bytes() / tile_bytes + 1));
  const std::span<std::byte> slot = std::as_writable_bytes(std::span(workspace.slot));
  const View view(world, config, focus);
  Record record(format.layout, slot.data(), slot.data() + layout.record_at(1));
  formats.write(view, record);
  format.scatter(slot.data(), batch, row, ragged);
  if (!format.draws()) return;

  // The ragged rows have been copied, so the picture may take their place.
  layers.choose(view, workspace.shapes);
  if (const auto fault = project(workspace.shapes, workspace.list)) refuse_out_of_range(world, *fault);
  auto* const directory = reinterpret_cast<BlockEntry*>(&slot[layout.directory_at(1, 0)]);
  TileWriter writer(slot, layout.tiles_at(1));
  workspace.painter.draw(workspace.list, directory, writer);
  images.expand(slot.data(), directory, format, batch, row);
}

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

std::int64_t LiveSampler::frames_needed() const { return static_cast<std::int64_t>(impl_->needs.frames); }

Batch LiveSampler::sample(std::span<const LiveFrame> frames, std::span<const std::int64_t> track_ids) const {
  std::vector<const LiveFrame*> places(frames.size());
  std::ranges::transform(frames, places.begin(), [](const LiveFrame& frame) { return &frame; });
  return LiveInternals::sample(*this, places, track_ids);
}

Batch LiveInternals::sample(const LiveSampler& sampler, std::span<const LiveFrame* const> frames,
                            std::span<const std::int64_t> track_ids, const Agent* centre, bool tracks_may_repeat) {
  static thread_local LiveWorkspace workspace;
  const LiveSampler::Impl& live = *sampler.impl_;
  const World world = workspace.scene.read(live.map, live.needs, frames, centre, tracks_may_repeat);
  std::vector<Focus> subjects;
  for (const std::int64_t id : track_ids) subjects.push_back(workspace.scene.focus_on(world, id));
  if (centre != nullptr) subjects = {workspace.scene.focus_on_centre()};
  if (subjects.empty() || subjects.size() > limits::batch_size) {
    fail_input("there are {} tracks to sample; give 1 to {}", subjects.size(), limits::batch_size);
  }

  const bool has_agent = std::ranges::any_of(subjects, [](const Focus& focus) { return focus.row.has_value(); });
  const BatchFormat& format = has_agent ? live.agent_format : live.ego_format;
  live.pool->require_room((format.image_bytes + format.host_field_bytes) * subjects.size(), 1);
  Batch batch = format.make_batch(std::ssize(subjects));
  HostImages::reserve(format, batch, *live.pool);
  RaggedRows ragged = format.make_ragged_rows(subjects.size());
  for (std::size_t row = 0; row < subjects.size(); ++row)
    live.make(world, subjects[row], format, batch, row, ragged, workspace);
  format.join(ragged, batch);
  return batch;
}

}  // namespace rasterfeed
