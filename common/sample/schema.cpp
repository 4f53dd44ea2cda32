#include "common/sample/schema.h"

namespace rasterfeed {
namespace {

std::vector<std::int64_t> shape_of(const KeyRow& row, const Config& config) {
  std::vector<std::int64_t> shape;
  for (const int given : row.shape) {
    switch (given) {
      case 0: return shape;
      case length::future_steps: shape.push_back(config.future_num_frames); break;
      case length::history_steps: shape.push_back(config.history_num_frames); break;
      case length::history_poses: shape.push_back(config.history_num_frames + 1); break;
      default: shape.push_back(given);
    }
  }
  return shape;
}

std::size_t rounded_up(std::size_t bytes, std::size_t unit) { return (bytes + unit - 1) / unit * unit; }

}  // namespace

SampleSchema::SampleSchema(const Config& config)
    : image(image_shape(config)), layers(image_layers(config)), has_history(config.history_num_frames > 0) {
  for (const KeyRow& row : key_table) {
    Field& field = fields.emplace_back(Field{row.name, row.dtype, shape_of(row, config), row.given, row.origin});
    if (row.origin == Origin::picture) field.shape = {image.channels, image.height, image.width};
    field.bytes = size_of(row.dtype);
    for (const std::int64_t length : field.shape) field.bytes *= length;
    if (row.origin != Origin::record) continue;
    field.offset = rounded_up(record_bytes, sizeof(double));
    record_bytes = field.offset + field.bytes;
  }
  record_bytes = rounded_up(record_bytes, 64);
}

std::vector<Field> SampleSchema::fields_of(bool ego) const {
  std::vector<Field> own = fields;
  std::erase_if(own, [&](const Field& field) {
    return field.given == (ego ? Given::for_agents : Given::for_ego) ||
           (field.given == Given::with_history && !has_history);
  });
  return own;
}

}  // namespace rasterfeed
