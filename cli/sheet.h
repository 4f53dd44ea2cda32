#pragma once

#include <array>
#include <vector>

#include "common/sample/schema.h"
#include "rasterfeed/batch.h"

namespace rasterfeed::cli {

/// Samples side by side, for people: the map or its layers over any photograph, other agents in blue and the subject in
/// green, both fading into the past, and the target path in pink.
class Sheet {
 public:
  Sheet(const Config& config, int samples);

  /// The batch is on the CPU, with uint8 images.
  void add(const Batch& batch);
  std::string png() const;

 private:
  using Rgb = std::array<std::uint8_t, 3>;

  Rgb ground_at(const std::uint8_t* value, std::size_t plane) const;
  void paint_image(const std::uint8_t* image);
  void paint_target(const double* raster_from_agent, const float* positions, const float* available, int steps);
  Rgb& pixel(int x, int y);

  SampleSchema schema_;
  int width_, height_, columns_, sheet_width_, sheet_height_;
  int cell_ = 0;
  std::vector<Rgb> pixels_;
};

}  // namespace rasterfeed::cli
