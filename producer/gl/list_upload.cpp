#include "producer/gl/list_upload.h"

#include <cstring>
#include <utility>

namespace rasterfeed::gl {

void ListUpload::add(std::size_t sample, const DrawList& list) {
  const std::size_t axis_bytes = (list.point_count() * sizeof(std::int32_t) + quad_bytes - 1) / quad_bytes * quad_bytes;
  const std::size_t bytes =
      2 * axis_bytes + list.paths().size_bytes() + quad_bytes + list.layers().size_bytes() + list.ready_bytes().size();
  std::size_t at = needed_.fetch_add(bytes);
  for (std::size_t most = layers_; most < list.layers().size();)
    layers_.compare_exchange_weak(most, list.layers().size());
  if (at + bytes > memory_.size()) return;

  const auto append = [&](const void* data, std::size_t size, std::size_t unit) {
    if (size > 0) std::memcpy(&memory_[at], data, size);
    return static_cast<std::int32_t>(std::exchange(at, at + size) / unit);
  };
  const std::uint32_t first_ready = append(list.ready_bytes().data(), list.ready_bytes().size(), 1);
  const std::int32_t layer_count[4] = {static_cast<std::int32_t>(list.layers().size())};
  const std::int32_t offsets[4] = {append(list.x(), axis_bytes, 4), append(list.y(), axis_bytes, 4),
                                   append(list.paths().data(), list.paths().size_bytes(), quad_bytes),
                                   append(layer_count, quad_bytes, quad_bytes)};
  for (Layer layer : list.layers()) {
    if (layer.background == Layer::ready) layer.first_path = layer.end_path = (first_ready + layer.first_path) / 4;
    append(&layer, sizeof layer, 1);
  }
  std::memcpy(&memory_[sample * quad_bytes], offsets, sizeof offsets);
}

}  // namespace rasterfeed::gl
