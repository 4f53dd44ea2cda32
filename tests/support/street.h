#pragma once

#include <numbers>

#include "tests/support/streams.h"

/// A small scene whose picture is known, and ways to look at a batch of it.
namespace rasterfeed::test {

using Numbers = std::vector<double>;

inline constexpr float north = std::numbers::pi_v<float> / 2;

/// Track 7 drives north at 2 m a frame, and is unseen in frame 6. The comments give pixels as it sees frame 3.
inline demo::Scene street() {
  demo::Scene scene = empty_scene(8);
  for (int f = 0; f < 8; ++f) {
    demo::Frame& frame = scene.frames[f];
    frame.ego_translation = {100.0 + f, 200, 5};                                    // (22, 18)
    frame.agents = {car(8, 105, 215, north), car(9, 116, 211), car(10, 110, 221)};  // (52, 22), (44, 44), (64, 32)
    std::swap(frame.agents[1].label_probabilities[demo::label::car],
              frame.agents[1].label_probabilities[demo::label::pedestrian]);
    std::swap(frame.agents[2].label_probabilities[demo::label::car],
              frame.agents[2].label_probabilities[demo::label::unknown]);
    if (f != 6) frame.agents.push_back(car(7, 110, 195 + 2 * f, north));  // (24, 32)
  }
  return scene;
}

inline void expect_near(const Batch& batch, std::string_view key, const Numbers& wanted) {
  const Array& array = batch[key];
  const auto widened = [](const auto& values) { return Numbers(values.begin(), values.end()); };
  const Numbers got = array.dtype == DType::float32 ? widened(values_of<float>(array))
                      : array.dtype == DType::int64 ? widened(values_of<std::int64_t>(array))
                                                    : values_of<double>(array);
  ASSERT_EQ(got.size(), wanted.size()) << key;
  for (std::size_t i = 0; i < got.size(); ++i) EXPECT_NEAR(got[i], wanted[i], 1e-4) << key << " at " << i;
}

/// Every channel of one pixel of one sample.
inline std::vector<int> pixel(const Batch& batch, int x, int y, int row = 0) {
  const Array& image = batch["image"];
  const auto* first = static_cast<const std::uint8_t*>(image.data) + row * image.strides[0] + y * image.strides[2] + x;
  std::vector<int> values(image.shape[1]);
  for (std::size_t channel = 0; channel < values.size(); ++channel) values[channel] = first[channel * image.strides[1]];
  return values;
}

/// A digit for each channel: 1 for 255, 0 for 0.
inline std::string boxes_at(const Batch& batch, int x, int y) {
  std::string digits;
  for (const int value : pixel(batch, x, y)) digits += value == 255 ? '1' : value == 0 ? '0' : '?';
  return digits;
}

/// A line covers about nine tenths of the pixel under it, away from the joints of its strokes.
inline void expect_line(const std::vector<int>& got, const std::array<int, 3>& colour) {
  for (int i = 0; i < 3; ++i) EXPECT_NEAR(got.at(i), colour[i], 30) << "channel " << i;
}

}  // namespace rasterfeed::test
