#include "producer/sample/sample_builder.h"

#include "common/store/contents.h"
#include "producer/sample/fields/record_writer.h"
#include "producer/shape_list/project.h"

namespace rasterfeed {

SampleBuilder::SampleBuilder(StreamSpec spec)
    : spec_(std::move(spec)),
      schema_(spec_.schema()),
      image_(spec_.image()),
      slot_(spec_.slot()),
      open_(spec_.sources.size()) {
  if (spec_.keys != key_table_digest) {
    fail_system("the renderer's build of rasterfeed has other keys than the trainer's; use one build for both");
  }
}

void SampleBuilder::build(SampleRef sample, std::byte* record, ShapeList& shapes) const {
  const Source& source = source_of(sample);
  const auto [world, focus] = source.reader.read(sample);
  const View view(world, spec_.sources[sample.source].config, focus, spec_.augment, sample.random_key);
  write_record(view, Record(schema_, record));
  if (image_.channels == 0) return shapes.reset(image_, view.picture_from_world);
  source.layers.choose(view, shapes);
}

void SampleBuilder::build(SampleRef sample, std::byte* record, DrawList& list) const {
  static thread_local ShapeList shapes;
  build(sample, record, shapes);
  const std::optional<OutOfRange> fault = project(shapes, list);
  if (!fault) return;
  const World world = source_of(sample).reader.read(sample).world;
  if (fault->box != nullptr) world.refuse(AgentBoxes::state_of(*fault->box));
  fail_input("{}: the shape at ({:.0f}, {:.0f}) reaches over {} pixels from the image; raise pixel_size",
             world.map().name, fault->outline->bounds->min_x, fault->outline->bounds->min_y,
             most_coordinate >> subpixel_bits);
}

const SampleBuilder::Source& SampleBuilder::source_of(SampleRef sample) const {
  std::atomic<const Source*>& open = open_.at(sample.source);
  if (const Source* source = open.load(std::memory_order_acquire)) return *source;
  const std::lock_guard lock(mutex_);
  if (open == nullptr) {
    const SourceSpec& spec = spec_.sources[sample.source];
    // First of all, so that a map of other data is never kept for the sources that share its folder.
    require_same_contents(spec, spec.paths.scenes);
    sources_.push_back(std::make_unique<Source>(spec, maps_of(spec), image_.channels > 0));
    open = sources_.back().get();
  }
  return *open;
}

std::shared_ptr<const MapReader> SampleBuilder::maps_of(const SourceSpec& source) const {
  if (image_.channels == 0 || !draws_map(source.config)) return nullptr;
  std::shared_ptr<const MapReader>& maps = maps_[source.maps_folder];
  if (!maps) maps = std::make_shared<MapReader>(source);
  return maps;
}

}  // namespace rasterfeed
