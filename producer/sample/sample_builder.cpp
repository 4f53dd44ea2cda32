#include "producer/sample/sample_builder.h"

#include "producer/sample/record_writer.h"

namespace rasterfeed {

SampleBuilder::Source::Source(const SourceSpec& source) : spec(source), scenes(spec.scenes_folder), boxes(spec.config) {
  if (draws_map(spec.config)) map.emplace(spec.maps_folder, spec.config);
}

SampleBuilder::SampleBuilder(const StreamSpec& spec)
    : image_(spec.image()), record_(spec.record()), slot_(spec.slot()) {
  for (const SourceSpec& source : spec.sources) sources_.emplace_back(source);
}

void SampleBuilder::build(SampleRef sample, std::byte* record, DrawList& list) const {
  const Source& source = sources_.at(sample.source);
  const Config& config = source.spec.config;
  const Subject subject = find_subject(source.scenes, source.spec, sample);
  write_record(source.scenes, config, record_, subject, record);

  list.reset(image_.width, image_.height);
  if (image_.channels == 0) return;
  const Matrix<3> matrix = picture_from_world(config, subject);
  source.boxes.add(source.scenes, subject, matrix, list);
  if (source.map) source.map->add(source.scenes, subject, matrix, list);
  if (config.map_type == MapType::stub_debug) list.begin_layer(3, 0);
}

}  // namespace rasterfeed
