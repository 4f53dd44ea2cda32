#include "producer/draw_list/draw_list.h"

#include <algorithm>

#include "common/base/fail.h"

namespace rasterfeed {

void refuse_too_many_points() {
  fail_input("a sample has more than {} points to draw; lower the history, the layers' steps or the area of the raster",
             most_list_points);
}

void DrawList::reset(int width, int height) {
  width_ = width;
  height_ = height;
  point_count_ = 0;
  fills_ = 0;
  ready_size_ = 0;
  paths_.clear();
  layers_.clear();
}

void DrawList::begin_layer(int channels, Colour background) {
  const auto first_path = static_cast<std::uint32_t>(paths_.size());
  const int first_channel = layers_.empty() ? 0 : layers_.back().first_channel + layers_.back().channels;
  layers_.push_back({first_path, first_path, background, static_cast<std::uint16_t>(first_channel),
                     static_cast<std::uint16_t>(channels)});
}

std::uint8_t* DrawList::add_ready_layer(int channels) {
  const std::size_t at =
      std::exchange(ready_size_, ready_size_ + std::size_t{1} * channels * ready_rows() * ready_pitch());
  ready_.resize(std::max(ready_.size(), ready_size_));
  begin_layer(channels, Layer::ready);
  layers_.back().first_path = layers_.back().end_path = static_cast<std::uint32_t>(at);
  return ready_.data() + at;
}

void DrawList::refuse_path(std::uint32_t points) { fail(ErrorKind::internal, "a path of {} points", points); }

void DrawList::grow(std::size_t count) {
  if (point_count_ + count > most_list_points) refuse_too_many_points();
  const std::size_t size = 2 * (point_count_ + count + padding);
  x_.resize(size);
  y_.resize(size);
}

PixelBox DrawList::box_of(std::uint32_t first_point, std::uint32_t points) const {
  std::int32_t min_x = most_coordinate;
  std::int32_t min_y = most_coordinate;
  std::int32_t max_x = -most_coordinate;
  std::int32_t max_y = -most_coordinate;
  for (std::uint32_t i = first_point; i < first_point + points; ++i) {
    min_x = std::min(min_x, x_[i]);
    min_y = std::min(min_y, y_[i]);
    max_x = std::max(max_x, x_[i]);
    max_y = std::max(max_y, y_[i]);
  }
  return box_around(min_x, min_y, max_x, max_y);
}

}  // namespace rasterfeed
