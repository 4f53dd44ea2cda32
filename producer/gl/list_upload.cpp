#include "producer/gl/list_upload.h"

#include <cstring>

namespace rasterfeed::gl {

void ListUpload::add(std::size_t sample, const DrawList& list) {
  const std::size_t axis_bytes = (list.point_count() * sizeof(std::int32_t) + quad_bytes - 1) / quad_bytes * quad_bytes;
  const std::size_t bytes = 2 * axis_bytes + list.paths().size_bytes() + list.layers().size_bytes();
  std::size_t at = needed_.fetch_add(bytes);
  layers_ = list.layers().size();
  if (at + bytes > memory_.size()) return;

  const auto append = [&](const void* data, std::size_t size, std::size_t unit) {
    if (size > 0) std::memcpy(&memory_[at], data, size);
    return static_cast<std::int32_t>(std::exchange(at, at + size) / unit);
  };
  const std::int32_t offsets[4] = {append(list.x(), axis_bytes, 4), append(list.y(), axis_bytes, 4),
                                   append(list.paths().data(), list.paths().size_bytes(), quad_bytes),
                                   append(list.layers().data(), list.layers().size_bytes(), quad_bytes)};
  std::memcpy(&memory_[sample * quad_bytes], offsets, sizeof offsets);
}

}  // namespace rasterfeed::gl
