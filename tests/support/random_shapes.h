#pragma once

#include <deque>

#include "producer/cuda/pack_shapes.h"
#include "tests/support/pictures.h"

namespace rasterfeed::test {

/// Shape lists of one size, with shapes of every form. Each list cuts the channels into layers in its own way.
class RandomShapes {
 public:
  /// A few points lie up to `reach` pixels from the image.
  RandomShapes(std::uint64_t seed, ImageShape image, int samples, int shapes_a_layer = 12, int reach = 3500);

  /// A size and a number of channels for this seed.
  static ImageShape some_image(std::uint64_t seed);

  /// What the cpu renderer draws.
  Bytes wanted(std::size_t sample) const;

  struct Slot {
    const PackedSample& sample(std::size_t number) const {
      return *in_slot<PackedSample>(bytes.data(), layout.directory_at(samples, number));
    }

    SlotLayout layout;
    std::size_t samples;
    std::vector<std::byte> bytes;
  };
  /// As a producer packs them. Every second sample takes its points from x() and y(), as from a resident map.
  Slot packed() const;
  const std::vector<double>& x() const { return x_; }
  const std::vector<double>& y() const { return y_; }

  ImageShape image;
  std::vector<ShapeList> lists;

 private:
  void add_shape(ShapeList& list, Colour colour);
  void add_outline(ShapeList& list, Point start, bool is_lane);

  Random random_;
  int reach_;
  std::vector<double> x_, y_;
  std::deque<Bounds> bounds_;
};

}  // namespace rasterfeed::test
