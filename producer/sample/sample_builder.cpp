#include "producer/sample/sample_builder.h"

#include "common/store/contents.h"
#include "producer/sample/fields/record_writer.h"

namespace rasterfeed {

SampleBuilder::Source::Source(const SourceSpec& source, const Augmentation& augment)
    : spec(source), scenes(spec.scenes_folder), boxes(spec.config) {
  if (draws_map(spec.config)) map.emplace(spec.maps_folder, spec.config, augment);
  if (draws_photo(spec.config)) photo.emplace(spec.photo_folder, spec.config);
  require_same_contents(spec, scenes.folder.source());
}

SampleBuilder::SampleBuilder(const StreamSpec& spec)
    : augment_(spec.augment), image_(spec.image()), record_(spec.record()), slot_(spec.slot()) {
  for (const SourceSpec& source : spec.sources) sources_.emplace_back(source, augment_);
}

void SampleBuilder::build(SampleRef sample, std::byte* record, DrawList& list) const {
  const Source& source = sources_.at(sample.source);
  const Config& config = source.spec.config;
  const View view(source.scenes, source.spec, augment_, sample);
  write_record(view, config, record_, record);

  list.reset(image_.width, image_.height);
  if (image_.channels == 0) return;
  source.boxes.add(view, list);
  if (source.map) source.map->add(view, list);
  if (source.photo) source.photo->add(view, list);
  if (config.map_type == MapType::stub_debug) list.begin_layer(3, 0);
}

}  // namespace rasterfeed
