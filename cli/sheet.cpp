#include "cli/sheet.h"

#include <png.h>

#include <cmath>

#include "common/base/fail.h"

namespace rasterfeed::cli {
namespace {

constexpr int gap = 4;
constexpr std::int64_t most_pixels = 1 << 27;

std::array<std::uint8_t, 3> blended(std::array<std::uint8_t, 3> under, std::array<std::uint8_t, 3> over,
                                    double strength) {
  for (std::size_t i = 0; i < 3; ++i) under[i] = static_cast<std::uint8_t>(std::lerp(under[i], over[i], strength));
  return under;
}

}  // namespace

Sheet::Sheet(const Config& config, int samples)
    : schema_(config),
      width_(schema_.image.width),
      height_(schema_.image.height),
      columns_(std::min(samples, std::max(4, static_cast<int>(std::ceil(std::sqrt(samples)))))),
      sheet_width_(columns_ * (width_ + gap) - gap),
      sheet_height_((samples + columns_ - 1) / columns_ * (height_ + gap) - gap) {
  if (std::int64_t{sheet_width_} * sheet_height_ > most_pixels) {
    fail_input("a sheet of {} x {} pixels is past the limit of {}; show fewer samples", sheet_width_, sheet_height_,
               most_pixels);
  }
  pixels_.assign(std::size_t{1} * sheet_width_ * sheet_height_, {128, 128, 128});
}

void Sheet::add(const Batch& batch) {
  const auto steps = static_cast<int>(batch["target_positions"].shape[1]);
  for (std::int64_t row = 0; row < batch.size; ++row, ++cell_) {
    paint_image(static_cast<const std::uint8_t*>(batch["image"].data) + row * batch["image"].strides[0]);
    paint_target(static_cast<const double*>(batch["raster_from_agent"].data) + row * 9,
                 static_cast<const float*>(batch["target_positions"].data) + row * steps * 2,
                 static_cast<const float*>(batch["target_availabilities"].data) + row * steps, steps);
  }
}

/// `value` is the pixel's in the first channel.
Sheet::Rgb Sheet::ground_at(const std::uint8_t* value, std::size_t plane) const {
  constexpr std::array<Rgb, 8> tints = {{{110, 110, 120},
                                         {255, 217, 82},
                                         {255, 117, 69},
                                         {0, 200, 220},
                                         {190, 120, 255},
                                         {255, 255, 255},
                                         {170, 220, 60},
                                         {255, 70, 70}}};
  const auto colour_at = [plane](const std::uint8_t* red) { return Rgb{red[0], red[plane], red[2 * plane]}; };
  const ImageLayer& last = schema_.layers.back();
  const bool has_photo = last.kind == LayerKind::photo;
  Rgb ground = has_photo ? colour_at(value + last.first_channel * plane) : Rgb{};
  for (const ImageLayer& layer : schema_.layers) {
    if (layer.kind != LayerKind::default_map && layer.kind != LayerKind::configured) continue;
    const std::size_t i = layer.number;
    const std::uint8_t* first = value + layer.first_channel * plane;
    const Rgb colour = layer.channels == 3 ? colour_at(first) : tints[i % tints.size()];
    double strength = std::abs(*first - layer.background[0]) / 255.0;
    if (layer.channels == 3) strength = (i == 0 && !has_photo) || !std::ranges::equal(colour, layer.background) ? 1 : 0;
    ground = blended(ground, colour, has_photo ? 0.55 * strength : strength);
  }
  return ground;
}

void Sheet::paint_image(const std::uint8_t* image) {
  const std::size_t plane = std::size_t{1} * width_ * height_;
  for (std::size_t at = 0; at < plane; ++at) {
    // Of the boxes that cover a pixel the strongest shows, which is mostly the latest.
    double strongest = 0;
    bool subject = false;
    for (const ImageLayer& layer : schema_.layers) {
      const std::uint8_t value = image[layer.first_channel * plane + at];
      if (!layer.shows_boxes() || value == 0) continue;
      const double strength = value / 255.0 * (layer.step == 0 ? 1 : 0.6 * std::pow(0.9, layer.step));
      if (strength < strongest) continue;
      strongest = strength;
      subject = layer.kind == LayerKind::subject;
    }
    const Rgb box = subject ? Rgb{0, 230, 80} : Rgb{60, 130, 255};
    pixel(at % width_, at / width_) = blended(ground_at(image + at, plane), box, strongest);
  }
}

void Sheet::paint_target(const double* raster_from_agent, const float* positions, const float* available, int steps) {
  const double* m = raster_from_agent;
  for (int step = 0; step < steps; ++step) {
    const double x = m[0] * positions[2 * step] + m[1] * positions[2 * step + 1] + m[2];
    const double y = m[3] * positions[2 * step] + m[4] * positions[2 * step + 1] + m[5];
    if (available[step] == 0 || !(x >= 0 && y >= 0 && x < width_ - 1 && y < height_ - 1)) continue;
    for (int corner = 0; corner < 4; ++corner) pixel(int(x) + corner % 2, int(y) + corner / 2) = {255, 60, 220};
  }
}

Sheet::Rgb& Sheet::pixel(int x, int y) {
  const std::size_t top = cell_ / columns_ * (height_ + gap);
  return pixels_[(top + y) * sheet_width_ + cell_ % columns_ * (width_ + gap) + x];
}

std::string Sheet::png() const {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = png_uint_32(sheet_width_),
                  .height = png_uint_32(sheet_height_),
                  .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels_.data(), 0, nullptr) == 0) {
    fail_system("cannot encode the picture ({})", image.message);
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace rasterfeed::cli
