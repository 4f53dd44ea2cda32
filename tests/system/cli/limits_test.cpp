#include "common/base/limits.h"

#include "demo/zarr_writer.h"
#include "program.h"

namespace rasterfeed::test {
namespace {

std::string repeated(std::string_view part, std::size_t count) {
  std::string text;
  for (std::size_t i = 0; i < count; ++i) text += part;
  return text;
}

/// Each process may have 500 MB of data and 5 s on a core. To honour these inputs would take far more.
class Limits : public Program {
 protected:
  Limits() {
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)  // Their shadow memory counts too.
    prelude = "ulimit -d 500000; ulimit -t 60; ulimit -s 1024";
#endif
  }

  const fs::path zarr = data / source.path;
};

TEST_F(Limits, OfAConfigAreRefused) {
  const std::string usual = text_of(config);
  for (const auto& [text, named] : std::vector<std::pair<std::string, std::string>>{
           {replaced(usual, "[72, 50]", "[100000, 100000]"), "raster_size is 100000; write a value from 1 to 4096"},
           {replaced(usual, "[72, 50]", "[4096, 4096]"), "would be 9 x 4096 x 4096"},
           {replaced(usual, "history_num_frames: 2", "history_num_frames: 999999999"), "from 0 to 500"},
           {usual + "a: " + std::string(90'000, '['), "nested more than 64 deep"},
           {usual + "a: " + std::string(1'000'000, '['), "limit of 100000 values"},
           {usual + "a: [" + repeated("1,", 500'000) + "]", "limit of 100000 values"}}) {
    write_file(config, text);
    expect_export_error(named);
  }
}

TEST_F(Limits, OfABatchAreRefused) {
  expect_error(on_town({"bench", "--batch-size", "65537"}), "from 1 to 65536");
  if (prelude.empty()) GTEST_SKIP() << "memory cannot be capped under a sanitizer";
  replace_in_file(config, "[72, 50]", "[1000, 1000]");
  expect_error(on_town({"bench", "--batch-size", "60", "--workers", "1"}), "lower the batch size");
}

TEST_F(Limits, RefuseAHugeFileUnread) {
  write_file(folder / "huge", "");
  fs::resize_file(folder / "huge", 20ULL << 30);
  expect_export_error("not a .npy file", {"--indices", folder / "huge"});
  for (const fs::path& file :
       {zarr / "agents/0", zarr / "agents/.zarray", data / "semantic_map/semantic_map.pb", config}) {
    fs::remove(file);
    fs::create_symlink(folder / "huge", file);
    expect_export_error("it has 21474836480 bytes, and the limit is");
  }
}

TEST_F(Limits, TakeNoMemoryForAChunkThatIsSmallerThanStated) {
  replace_in_file(zarr / "agents/.zarray", "        20000", "9000000");
  expect_export_error("agents/0: this chunk is cut or corrupt");
  replace_in_file(zarr / "agents/.zarray", "\"blosc\"", "\"zlib\"");
  expect_export_error("agents/0: this chunk is cut or corrupt");
}

TEST_F(Limits, OfAFrameAndASceneAreRefused) {
  demo::Scene scene = empty_scene(1);
  scene.frames[0].agents.assign(limits::agents_a_frame + 1, car(1, 0, 0));
  demo::write_zarr(zarr, std::array{scene});
  expect_export_error("agent_index_interval of row 0 is [0, 10001), which is past the limit of 10000 rows");

  // Frames may share their light faces, so a small zarr can name very many.
  scene = empty_scene(401);
  scene.frames[0].faces.resize(limits::agents_a_frame);
  demo::write_zarr(zarr, std::array{scene}, {.compressor = "none"});
  std::string frames = text_of(zarr / "frames/0");
  for (std::size_t row = 1; row < 401; ++row) frames.replace(row * 136 + 24, 16, frames.substr(24, 16));
  write_file(zarr / "frames/0", frames);
  expect_export_error("row 0 has 0 agent rows and 4010000 light faces");
}

TEST_F(Limits, OfAMapAreRefused) {
  const std::string element_named_a = "\x12\x05\x0a\x03\x0a\x01\x61";
  write_file(data / "semantic_map/semantic_map.pb", repeated(element_named_a, 3 * limits::map_elements));
  expect_export_error("past the limit of 1000000 elements");
}

TEST_F(Limits, OnMemoryDoNotCostASoundStore) {
  if (prelude.empty()) GTEST_SKIP() << "memory cannot be capped under a sanitizer";
  output_of(on_town({"prepare"}));
  fs::path column;
  for (const auto& entry : fs::recursive_directory_iterator(cache)) {
    if (entry.path().filename() == "agent_yaw") column = entry;
  }
  fs::resize_file(column, 20ULL << 30);  // Its size is judged once it is mapped.
  prelude = "ulimit -v 4000000";
  expect_error(on_town({"prepare"}), "raise `ulimit -v`");
  EXPECT_EQ(fs::file_size(column), 20ULL << 30);
}

}  // namespace
}  // namespace rasterfeed::test
