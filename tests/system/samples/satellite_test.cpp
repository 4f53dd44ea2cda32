#include <png.h>

#include <opencv2/imgproc.hpp>

#include "consumer/dataset/open_source.h"
#include "demo/map_writer.h"
#include "producer/sample/sample_builder.h"
#include "tests/support/pictures.h"
#include "tests/support/samples.h"

namespace rasterfeed::test {
namespace {

constexpr int satellite_side = 400;
constexpr double satellite_metres = 0.4;

class SatelliteView : public Sandbox {
 protected:
  /// The world's origin is in the satellite image's middle, and its y points up.
  Source write(const cv::Mat& satellite, const std::vector<std::array<double, 3>>& poses,
               png_uint_32 format = PNG_FORMAT_RGB) {
    demo::Scene scene = empty_scene(static_cast<int>(poses.size()));
    for (std::size_t i = 0; i < poses.size(); ++i) {
      const auto [x, y, yaw] = poses[i];
      scene.frames[i].ego_translation = {x, y, 0};
      scene.frames[i].ego_rotation = {std::cos(yaw), -std::sin(yaw), 0, std::sin(yaw), std::cos(yaw), 0, 0, 0, 1};
    }
    Source source = write_scenes(data, {scene});
    source.config = {.history_num_frames = 0,
                     .raster_size = {64, 64},
                     .ego_center = {0.5, 0.5},
                     .map_type = MapType::py_satellite,
                     .satellite_map_key = "photo.png"};
    write_file(data / "meta.json", R"({"world_to_ecef": [[1,0,0,0], [0,1,0,0], [0,0,1,0], [0,0,0,1]],
        "ecef_to_aerial": [[0,-2.5,0,200], [2.5,0,0,200], [0,0,0,0], [0,0,0,1]]})");
    png_image image{.version = PNG_IMAGE_VERSION, .width = satellite_side, .height = satellite_side, .format = format};
    EXPECT_NE(png_image_write_to_file(&image, (data / "photo.png").c_str(), 0, satellite.data, 0, nullptr), 0);
    return source;
  }

  static cv::Mat noise(int type = CV_8UC3) {
    cv::Mat satellite(satellite_side, satellite_side, type);
    cv::RNG(1).fill(satellite, cv::RNG::UNIFORM, 0, 256);
    return satellite;
  }
};

Bytes crop_with_opencv(const cv::Mat& satellite, const Config& config, const EgoPose& pose) {
  const auto [width, height] = config.raster_size;
  const int side = std::max(width, height);
  const int crop = cvRound(side * config.pixel_size / satellite_metres);
  const int window = cvCeil(crop * std::sqrt(2.0));
  const cv::Rect cut(static_cast<int>(200 + 2.5 * pose.x) - window / 2,
                     static_cast<int>(200 - 2.5 * pose.y) - window / 2, window, window);
  const double c = std::cos(-pose.yaw), s = std::sin(-pose.yaw), h = window / 2.0;
  cv::Mat turned, scaled;
  cv::warpAffine(satellite(cut).clone(), turned, cv::Matx23d(c, -s, h - c * h + s * h, s, c, h - s * h - c * h),
                 cut.size(), cv::INTER_LINEAR | cv::WARP_INVERSE_MAP);
  cv::resize(turned({(window - crop) / 2, (window - crop) / 2, crop, crop}).clone(), scaled, {side, side});
  scaled = scaled({(side - width) / 2, (side - height) / 2, width, height}).clone();
  if (!config.set_origin_to_bottom) cv::flip(scaled, scaled, 0);
  std::vector<cv::Mat> channels;
  cv::split(scaled, channels);
  Bytes bytes;
  for (const cv::Mat& channel : channels) bytes.insert(bytes.end(), channel.datastart, channel.dataend);
  return bytes;
}

TEST_F(SatelliteView, IsTurnedAndScaledAsOpenCv4DoesOnEveryTarget) {
  if (CV_VERSION_MAJOR != 4) GTEST_SKIP() << "only OpenCV 4 turns as l5kit's does";
  Random random(1);
  std::vector<std::array<double, 3>> poses(150);
  for (std::size_t i = 0; i < poses.size(); ++i) {
    poses[i] = {random.between(-9, 9), random.between(-9, 9),
                i < 16 ? (i - 7.0) * M_PI / 8 : random.between(-3.1, 3.1)};
  }
  const cv::Mat satellite = noise();
  const OpenSource open(write(satellite, poses), std::nullopt);
  for (std::uint64_t frame = 0; frame < poses.size() && !HasFailure(); ++frame) {
    SCOPED_TRACE(frame);
    SourceSpec spec = open.spec;
    Config& config = spec.config;
    config.raster_size = {4 + static_cast<int>(random.below(70)), 1 + static_cast<int>(random.below(70))};
    config.pixel_size = std::array{0.4, 0.8, random.between(0.1, 1.2)}[random.below(3)];
    config.set_origin_to_bottom = random.chance(0.5);
    const SampleBuilder builder(stream_spec({spec}));
    const Bytes wanted = crop_with_opencv(satellite, config, open.scenes.frame_ego[frame]);
    on_every_target([&] {
      std::vector<std::byte> record(builder.slot_layout().record_bytes);
      DrawList list;
      builder.build({frame, 0, 1}, record.data(), list);
      Bytes got;
      for (int row = 0; row < 3 * list.height(); ++row) {
        const auto* first =
            &list.ready_bytes()[(row / list.height() * list.ready_rows() + row % list.height()) * list.ready_pitch()];
        got.insert(got.end(), first, first + list.width());
      }
      EXPECT_TRUE(same_image({3, list.height(), list.width()}, got, wanted));
    });
  }
}

TEST_F(SatelliteView, ReachesTheTrainerAfterTheBoxesAndTheMapFromEitherRenderer) {
  const cv::Mat satellite = noise();
  Source source = write(satellite, {{1.3, 2.1, 0.7}});
  source.config.raster_size = {75, 41};
  const Batch alone = whole_batch(Dataset::ego(source));
  const Bytes wanted = crop_with_opencv(satellite, source.config, OpenSource(source, std::nullopt).scenes.frame_ego[0]);
  if (CV_VERSION_MAJOR == 4) {
    EXPECT_TRUE((Sample{alone, 0}.channels(2, 3) == std::string(wanted.begin(), wanted.end())));
  }

  demo::write_map(folder / "map", {.crosswalks = {{"w", {{0, 0, 0}, {5, 0, 0}, {0, 5, 0}}}}});
  source.config.semantic_map_key = folder / "map/semantic_map/semantic_map.pb";
  source.config.map_type = MapType::py_semantic;
  const Batch semantic = whole_batch(Dataset::ego(source));
  source.config.map_type = MapType::py_sem_sat;
  const std::string both = Sample{semantic, 0}.channels(0, 5) + Sample{alone, 0}.channels(2, 3);
  EXPECT_TRUE((Sample{whole_batch(Dataset::ego(source)), 0}.channels(0, 8) == both));
#ifdef RASTERFEED_HAS_GL
  Loader gl(Dataset::ego(source), {.image_dtype = DType::uint8, .renderers = {Renderer::gl}});
  EXPECT_TRUE(read_all(gl.epoch()).at("image") == both);
#endif
}

TEST_F(SatelliteView, FollowsAugmentation) {
  cv::Mat satellite(satellite_side, satellite_side, CV_8UC3, cv::Scalar::all(9));
  satellite(cv::Rect(210, 180, 10, 10)).setTo(200);
  for (const bool flipped : {false, true}) {
    Source source = write(satellite, {{1, 1, 0.5}});
    source.config.set_origin_to_bottom = flipped;
    source.config.ego_center = {0.45, 0.55};
    const Batch batch =
        augmented_copies(Dataset::ego(source), 40, {.mirror = 0.5, .rotate = 180, .shift = 1, .scale = 0.4});
    for (std::int64_t row = 0; row < batch.size; ++row) {
      const Sample sample{batch, row};
      EXPECT_EQ(sample.pixel_in_world(2, {6, 6}), 200) << row;
      EXPECT_EQ(sample.pixel_in_world(2, {2.4, 6}), 9) << row;
      EXPECT_EQ(sample.pixel_in_world(2, {6, 2.4}), 9) << row;
    }
  }
}

TEST_F(SatelliteView, MayBeGreyOrHaveAlpha) {
  const cv::Mat grey = noise(CV_8UC1);
  cv::Mat colour;
  cv::cvtColor(grey, colour, cv::COLOR_GRAY2RGB);
  const auto picture = [&](const cv::Mat& satellite, png_uint_32 format) {
    return Sample{whole_batch(Dataset::ego(write(satellite, {{0, 0, 1}}, format))), 0}.channels(2, 3);
  };
  const std::string wanted = picture(colour, PNG_FORMAT_RGB);
  EXPECT_TRUE(picture(grey, PNG_FORMAT_GRAY) == wanted);
  cv::merge(std::vector<cv::Mat>{grey, grey, grey, 255 - grey}, colour);
  EXPECT_TRUE(picture(colour, PNG_FORMAT_RGBA) == wanted);
}

// The window has 114 pixels a side. As in l5kit, it may start at the first column but not end at the last.
TEST_F(SatelliteView, NamesTheSampleWhoseCropLeavesIt) {
  const Dataset dataset =
      Dataset::ego(write(noise(), {{-57, 0, 0}, {57, 0, 0}, {57.3, 0, 0}, {-57.7, 0, 0}, {0, 1e6, 0}}));
  Epoch epoch = Loader(dataset, {.renderers = {Renderer::cpu, 1}}).epoch();
  EXPECT_TRUE(epoch.next() && epoch.next());
  EXPECT_TRUE(
      refuses([&] { epoch.next(); }, "sample 2: " + (data / "photo.png").string() + ": frame 2 of scene 0 needs 114"));
  EXPECT_TRUE(refuses([&] { epoch.next(); }, "sample 3: "));
  EXPECT_TRUE(refuses([&] { epoch.next(); }, "sample 4: "));
}

TEST_F(SatelliteView, IsRefusedWhenCutMissingOrUnplaced) {
  const Source source = write(noise(), {{0, 0, 0}});
  const std::string png = text_of(data / "photo.png");
  for (const std::size_t size : {std::size_t{0}, std::size_t{20}, png.size() / 2}) {
    write_file(data / "photo.png", png.substr(0, size));
    EXPECT_TRUE(refuses([&] { Dataset::ego(source); }, "photo.png: it is not a whole PNG"));
  }
  replace_in_file(data / "meta.json", "ecef_to_aerial", "other");
  EXPECT_TRUE(refuses([&] { Dataset::ego(source); }, "meta.json: ecef_to_aerial must be a 4 x 4 matrix"));
  fs::remove(data / "photo.png");
  EXPECT_TRUE(refuses([&] { Dataset::ego(source); }, "photo.png"));
}

}  // namespace
}  // namespace rasterfeed::test
