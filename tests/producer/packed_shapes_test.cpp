// The arithmetic that the CUDA kernels share with the host, run here on packed shapes, one edge after the other.
#include <bit>

#include "common/raster/strokes.h"
#include "tests/support/random_shapes.h"

namespace rasterfeed::test {
namespace {

class PackedPainter {
 public:
  PackedPainter(const RandomShapes& shapes, const RandomShapes::Slot& slot, std::size_t number)
      : image_(shapes.image),
        slot_(slot.bytes.data()),
        sample_(slot.sample(number)),
        resident_{shapes.x().data(), shapes.y().data()} {}

  Bytes paint() {
    if (sample_.drawn_on_cpu != 0) return unpack(image_, slot_, slot_ + sample_.directory_at);
    bytes_.resize(image_.values());
    for (const auto [channel, value] :
         std::span(in_slot<PackedBackground>(slot_, sample_.backgrounds_at), sample_.backgrounds)) {
      std::fill_n(&at(channel, 0, 0), image_.width * image_.height, value);
    }
    std::uint32_t next = 0;
    for (const std::uint32_t end : std::span(in_slot<std::uint32_t>(slot_, sample_.stage_ends_at), sample_.stages)) {
      std::vector<Edge> edges;
      for (; next < end; ++next) edges.push_back(find_edge(slot_, sample_, resident_, next));
      for (auto first = edges.begin(); first != edges.end();) {
        const auto last =
            std::find_if(first, edges.end(), [&](const Edge& e) { return e.shape_number != first->shape_number; });
        if (is_fill(static_cast<Form>(first->shape.form))) paint_inside({first, last});
        first = last;
      }
      for (const Edge& edge : edges) blend(edge);
    }
    return bytes_;
  }

 private:
  std::uint8_t& at(int channel, int x, int y) { return bytes_[(channel * image_.height + y) * image_.width + x]; }

  void mix(const PackedShape& shape, int x, int y, int alpha) {
    if (x < 0 || y < 0 || x >= image_.width || y >= image_.height) return;
    for (int i = 0; i < (shape.has_three_channels != 0 ? 3 : 1); ++i) {
      std::uint8_t& value = at(shape.first_channel + i, x, y);
      value = blended(value, shape.colour >> 8 * i & 0xff, alpha);
    }
  }

  void paint_inside(std::span<const Edge> fill) {
    const int words = blocks_in(image_.width);
    std::vector<std::uint32_t> parity(std::size_t{1} * words * image_.height);
    for (const Edge& edge : fill) {
      Crossing crossing{};
      if (!set_up_crossing(edge, image_.height, crossing)) continue;
      for (int y = crossing.top; y < crossing.bottom; ++y) {
        for (int word = 0; word < words && 32 * word <= edge.right; ++word) {
          const RowCrossing in_word(crossing, 32 * word, y);
          parity[y * words + word] ^= in_word.flipped();
          if (in_word.hits_a_pixel()) mix(edge.shape, 32 * word + (in_word.x >> 16), y, 256);
        }
      }
    }
    for (int i = 0; i < std::ssize(parity); ++i) {
      for (std::uint32_t rest = parity[i]; rest != 0; rest &= rest - 1) {
        mix(fill[0].shape, i % words * 32 + std::countr_zero(rest), i / words, 256);
      }
    }
  }

  void blend(const Edge& edge) {
    Stroke stroke{};
    if (!set_up_stroke(edge, image_.width, image_.height, stroke_tables, stroke)) return;
    const StrokeWeights weights(stroke);
    for (int step = stroke.first_step(); step <= stroke.last_step(); ++step) {
      // The kernels also ask about pixels that are too far across, and those must stay as they are.
      for (int across = stroke.middle_at(step) - 3; across <= stroke.middle_at(step) + 3; ++across) {
        const int x = stroke.along_x != 0 ? step : across;
        const int y = stroke.along_x != 0 ? across : step;
        mix(edge.shape, x, y, weights.alpha_at(x, y, stroke_tables.falloff));
      }
    }
  }

  ImageShape image_;
  const std::byte* slot_;
  const PackedSample& sample_;
  ResidentPoints resident_;
  Bytes bytes_;
};

/// Returns how many of them the producer had to draw itself.
int expect_as_on_cpu(const RandomShapes& shapes) {
  const RandomShapes::Slot slot = shapes.packed();
  int drawn_on_cpu = 0;
  for (std::size_t i = 0; i < shapes.lists.size(); ++i) {
    EXPECT_TRUE(same_image(shapes.image, PackedPainter(shapes, slot, i).paint(), shapes.wanted(i))) << "sample " << i;
    drawn_on_cpu += static_cast<int>(slot.sample(i).drawn_on_cpu);
  }
  return drawn_on_cpu;
}

TEST(PackedShapes, GiveTheCpusBytesByTheKernelsArithmetic) {
  for (int seed = 0; seed < 60 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    EXPECT_EQ(expect_as_on_cpu(RandomShapes(seed, RandomShapes::some_image(seed), 2, 8)), 0);
  }
}

TEST(PackedShapes, ThatReachTooFarAreDrawnByTheProducer) {
  const int drawn_on_cpu = expect_as_on_cpu(RandomShapes(1, {4, 40, 50}, 20, 4, 30'000));
  EXPECT_GT(drawn_on_cpu, 0);
  EXPECT_LT(drawn_on_cpu, 20);
}

TEST(PackedShapes, ThatAreTooManyOrOddAreDrawnByTheProducer) {
  const auto with_boxes = [](std::uint32_t count, Box box) {
    RandomShapes shapes(2, {1, 16, 16}, 1, 0);
    ShapeList& list = shapes.lists[0];
    list.matrix = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
    std::fill_n(list.room_for_boxes(count), count, box);
    list.add(Form::boxes, 200, 0, count);
    list.box_count = count;
    return expect_as_on_cpu(shapes);
  };
  EXPECT_EQ(with_boxes(3, {8, 8, 6, 3, 1}), 0);
  EXPECT_EQ(with_boxes(40'001, {8, 8, 6, 3, 1}), 1);
  EXPECT_EQ(with_boxes(1, {8, 8, 20'000, 3, 1}), 1);
  EXPECT_EQ(with_boxes(1, {8, 8, 6, 3, 1e6}), 1);
}

}  // namespace
}  // namespace rasterfeed::test
