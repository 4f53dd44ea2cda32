#include <opencv2/imgproc.hpp>

#include "producer/cpu/painter.h"
#include "producer/shape_list/project_points.h"
#include "tests/support/pictures.h"
#ifdef RASTERFEED_HAS_GL
#include "producer/gl/near_gpu.h"
#include "tests/support/gl_canvas.h"
#endif

namespace rasterfeed::test {
namespace {

cv::Scalar scalar_of(Colour colour) { return cv::Scalar(colour & 0xff, colour >> 8 & 0xff, colour >> 16); }

/// With l5kit's calls.
Bytes paint_with_opencv(const Picture& picture) {
  Bytes bytes;
  for (const Plane& plane : picture.planes) {
    cv::Mat image(picture.height, picture.width, CV_8UC(plane.channels), scalar_of(plane.background));
    for (const Call& shape : plane.shapes) {
      std::vector<std::vector<cv::Point>> outlines;
      for (const Polyline& outline : shape.outlines) {
        auto& points = outlines.emplace_back();
        for (const auto [x, y] : outline) points.emplace_back(x, y);
      }
      const cv::Scalar colour = scalar_of(shape.colour);
      if (shape.kind == Call::Kind::filled) {
        cv::fillPoly(image, outlines, colour, cv::LINE_AA, subpixel_bits);
      } else {
        cv::polylines(image, outlines, shape.kind == Call::Kind::closed, colour, 1, cv::LINE_AA, subpixel_bits);
      }
    }
    std::vector<cv::Mat> channels;
    cv::split(image, channels);
    for (const cv::Mat& channel : channels) bytes.insert(bytes.end(), channel.datastart, channel.dataend);
  }
  return bytes;
}

void expect_cpu_as_opencv(const Picture& picture) {
  const Bytes wanted = paint_with_opencv(picture);
  on_every_target([&] { EXPECT_TRUE(same_image(picture.shape(), paint_on_cpu(picture), wanted)); });
}

void expect_cpu_as_opencv(int seeds, int reach) {
  for (int seed = 0; seed < seeds && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    for (const Picture& picture : random_pictures(seed, 3, reach)) expect_cpu_as_opencv(picture);
  }
}

TEST(CpuPainter, DrawsRandomShapesAsOpenCvDoesOnEveryTarget) { expect_cpu_as_opencv(300, 16'000); }

TEST(CpuPainter, DrawsShapesThatReachMillionsOfPixelsAway) { expect_cpu_as_opencv(15, 2'000'000); }

// Few short strokes near the rim of large fills, so that one that is wrongly taken for buried shows.
TEST(CpuPainter, SkipsOnlyStrokesThatFillsOfTheirColourHide) {
  for (int seed = 0; seed < 1500 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const auto within = [&random](int pixels) { return static_cast<int>(random.below(pixels * 512)); };
    const int left = within(16) - 2048, top = within(16) - 2048, right = left + within(48), bottom = top + within(32);
    Plane plane{
        3, 0xffffff, {{Call::Kind::filled, 0x1f1111, {{{left, top}, {right, top}, {right, bottom}, {left, bottom}}}}}};
    for (int i = 0; i < 12; ++i) {
      const int x = left + within(48), y = top + within(32), size = i % 3 == 0 ? 16 : 4;
      plane.shapes.push_back(
          {Call::Kind::filled, 0x1f1111, {{{x, y}, {x + within(size), y + within(size) - size * 256}}}});
    }
    expect_cpu_as_opencv(Picture{53, 37, {plane}});
  }
}

TEST(CpuPainter, DrawsACrowdedTile) { expect_cpu_as_opencv(crowded_picture()); }

TEST(CpuPainter, WritesNothingPastAFullSlotAndDrawsTheNextSampleRightly) {
  const Picture picture{64, 64, {{1, 0, {{Call::Kind::filled, 255, {{{0, 0}, {30000, 0}, {0, 30000}}}}}}}};
  std::vector<std::byte> memory(8192, std::byte{0xa5});
  std::array<BlockEntry, 4> directory{};
  CpuPainter painter;
  TileWriter small({memory.data(), 256}, 0);
  painter.draw(picture.draw_list(), directory.data(), small);
  EXPECT_FALSE(small.fits());
  EXPECT_EQ(std::count(memory.begin() + 256, memory.end(), std::byte{0xa5}), 8192 - 256);

  TileWriter unused(memory, 0);
  painter.draw(Picture{64, 64, {{1, 0, {}}}}.draw_list(), directory.data(), unused);
  EXPECT_EQ(unused.used(), 0U);
}

#ifdef RASTERFEED_HAS_GL
TEST(NearGpu, KeepsTheAllowedCoresOfTheNodeUnlessTheyAreTooFew) {
  const auto cores = [](std::initializer_list<int> numbers) {
    cpu_set_t set{};
    for (const int number : numbers) CPU_SET(number, &set);
    return set;
  };
  const cpu_set_t allowed = cores({1, 2, 3, 8, 9, 12});
  const cpu_set_t near = cores({1, 2, 9, 12});
  const cpu_set_t enough = gl::narrowed_cores(allowed, "0-2,9,11-99999", 4);
  const cpu_set_t too_few = gl::narrowed_cores(allowed, "0-2,9,11-99999", 5);
  EXPECT_TRUE(CPU_EQUAL(&enough, &near));
  EXPECT_TRUE(CPU_EQUAL(&too_few, &allowed));
}

class SoftwareGl : public ::testing::Test {
 protected:
  void SetUp() override {
    try {
      const gl::Context probe(std::nullopt);
    } catch (const Error& error) {
      GTEST_SKIP() << error.what();
    }
    canvas.emplace(std::nullopt);
  }

  std::optional<GlCanvas> canvas;
};

TEST_F(SoftwareGl, DrawsRandomShapesAsOpenCvDoes) {
  for (int seed = 1000; seed < 1150; ++seed) {
    ASSERT_TRUE(canvas->matches(random_pictures(seed, 3), paint_with_opencv)) << "seed " << seed;
  }
}

TEST_F(SoftwareGl, DrawsShapesThatReachMillionsOfPixelsAway) {
  for (int seed = 0; seed < 10; ++seed) {
    ASSERT_TRUE(canvas->matches(random_pictures(seed, 3, 2'000'000), paint_with_opencv)) << "seed " << seed;
  }
}

// Far more turns than llvmpipe allows one invocation, so the shader must suspend and resume.
TEST_F(SoftwareGl, DrawsACrowdedTile) {
  EXPECT_TRUE(canvas->matches(std::array{crowded_picture()}, paint_with_opencv));
}

TEST_F(SoftwareGl, ReportsOnlyWholeSamplesWhenTheSlotOverflows) {
  // The first needs no tile, so it is always whole. Each of the others covers the image in a colour of its own, so it
  // needs every tile, and no other's tiles can pass for its.
  std::vector<Picture> pictures = {{40, 40, {{1, 0, {}}}}};
  for (Colour colour = 1; colour <= 6; ++colour) {
    const Polyline around = {{-900, -900}, {90000, -900}, {-900, 90000}};
    pictures.push_back({40, 40, {{1, 0, {{Call::Kind::filled, colour, {around}}}}}});
  }
  EXPECT_EQ(canvas->paint(pictures, 6).size(), 7U);
  for (std::size_t room = 1; room < 6; ++room) {
    // Groups take their tiles in any order, so it is open how many samples are whole, but the room bounds it.
    const std::vector<Bytes> images = canvas->paint(pictures, room);
    EXPECT_GE(images.size(), 1U);
    EXPECT_LE(images.size(), 1 + room);
    for (std::size_t i = 0; i < images.size(); ++i) EXPECT_EQ(images[i], Bytes(40 * 40, i));
  }
}

TEST_F(SoftwareGl, DrawsSamplesWithDifferentLayersInOneJob) {
  Picture three = random_pictures(4, 1)[0];
  Picture five = three;
  five.planes.insert(five.planes.begin() + 1, 2, three.planes[0]);
  five.planes[3] = three.planes[2];
  EXPECT_TRUE(canvas->matches(std::array{five, three}, paint_with_opencv));
  EXPECT_TRUE(canvas->matches(std::array{three, five}, paint_with_opencv));
}
#endif

TEST(ProjectPoints, TruncatesAsTheScalarFormulaDoesOnEveryTarget) {
  on_every_target([] {
    Random random(3);
    for (std::size_t count = 1; count <= 70; ++count) {
      const double c = random.between(-2, 2);
      const double s = random.between(-2, 2);
      const Matrix<3> matrix = {{{c, s, random.between(-99, 99)}, {s, -c, random.between(-99, 99)}, {0, 0, 1}}};
      std::vector<double> world_x(count);
      std::vector<double> world_y(count);
      for (double& value : world_x) value = random.between(-3000, 3000);
      for (double& value : world_y) value = random.between(-3000, 3000);
      std::array<std::vector<std::int32_t>, 2> got;
      got.fill(std::vector<std::int32_t>(count + DrawList::padding));
      const std::size_t split = random.below(count);
      std::array<PixelBox, 2> boxes{};
      ASSERT_TRUE(project_points(matrix, world_x, world_y, split, got[0].data(), got[1].data(), boxes));
      for (const int axis : {0, 1}) {
        got[axis].resize(count);
        for (std::size_t i = 0; i < count; ++i) {
          const double pixels = (matrix[axis][0] * world_x[i] + matrix[axis][1] * world_y[i]) + matrix[axis][2];
          ASSERT_EQ(got[axis][i], static_cast<std::int32_t>(pixels * 512));
        }
      }
      for (std::size_t i = 0; i < count; ++i) {
        const PixelBox& box = boxes[i < split ? 0 : 1];
        const PixelBox least = DrawList::box_around(got[0][i], got[1][i], got[0][i], got[1][i]);
        EXPECT_TRUE(box.left <= least.left && box.top <= least.top && box.right >= least.right &&
                    box.bottom >= least.bottom);
      }

      world_x[random.below(count)] = 1e12;
      got.fill(std::vector<std::int32_t>(count + DrawList::padding));
      EXPECT_FALSE(project_points(matrix, world_x, world_y, split, got[0].data(), got[1].data(), boxes));
    }
  });
}

}  // namespace
}  // namespace rasterfeed::test
