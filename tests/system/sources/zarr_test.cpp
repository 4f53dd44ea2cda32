#include <zlib.h>
#include <zstd.h>

#include <cmath>
#include <cstring>

#include "producer/sources/formats/zarr_field.h"
#include "store_fixture.h"

namespace rasterfeed::test {
namespace {

template <typename T>
void overwrite(const fs::path& file, std::size_t at, const T& value) {
  std::string bytes = text_of(file);
  std::memcpy(&bytes.at(at), &value, sizeof value);
  write_file(file, bytes);
}

using Zarr = Store;

TEST_F(Zarr, IsReadWithAnyChunkSizeAndBloscCodec) {
  for (const auto& options : {demo::ZarrOptions{1, "none"}, {3, "zstd"}, {7, "zlib"}, {14, "blosclz"}, {0, "lz4hc"}}) {
    fs::remove_all(zarr);
    demo::write_zarr(zarr, two_scenes(static_cast<double>(options.chunk_rows)), options);
    expect_two_scenes(static_cast<double>(options.chunk_rows));
  }
}

TEST_F(Zarr, IsReadWithPlainZlibAndZstd) {
  for (const std::string codec : {"zlib", "zstd"}) {
    const std::string plain = plain_agents();
    std::string packed(2 * plain.size(), '\0');
    uLongf size = packed.size();
    if (codec == "zstd") {
      size = ZSTD_compress(packed.data(), size, plain.data(), plain.size(), 1);
    } else {
      compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(plain.data()),
               plain.size());
    }
    replace_in_file(zarr / "agents/.zarray", "\"compressor\": null", R"("compressor": {"id": ")" + codec + "\"}");
    write_file(zarr / "agents/0", packed.substr(0, size));
    fs::remove_all(cache);
    expect_two_scenes();
    fs::remove_all(cache);
    write_file(zarr / "agents/0", packed.substr(0, size - 1));
    EXPECT_TRUE(is_refused("cut or corrupt"));
  }
}

TEST_F(Zarr, IsReadByItsStatedFieldOrderAndByteOrder) {
  const std::string plain = plain_agents();
  std::string chunk;
  for (std::size_t row = 0; row < plain.size(); row += 116) {
    chunk += "new";
    // Offset, bytes and count in Lyft's record.
    for (const auto [at, bytes, count] : {std::array{40, 8, 1}, {48, 4, 17}, {28, 4, 1}, {0, 8, 2}, {16, 4, 3}}) {
      for (int i = 0; i < count; ++i) {
        const std::string value = plain.substr(row + at + i * bytes, bytes);
        chunk.append(value.rbegin(), value.rend());
      }
    }
  }
  write_file(zarr / "agents/0", chunk);
  write_file(zarr / "agents/.zarray", R"({"zarr_format": 2, "shape": [14], "chunks": [14], "compressor": null,
    "dtype": [["note", "|S3"], ["track_id", ">u8"], ["label_probabilities", ">f4", [17]], ["yaw", ">f4"],
              ["centroid", ">f8", [2]], ["extent", ">f4", [3]]]})");
  expect_two_scenes();
}

TEST_F(Zarr, IsFoundByOddPathsAndGetsOneStore) {
  const fs::path odd = data / "my data {0} 100% é\n.zarr";
  fs::rename(zarr, odd);
  write_file(odd / "agents/.DS_Store", "stray");
  fs::create_directory_symlink(odd, data / "link");
  for (const fs::path& key :
       {odd, odd.filename(), odd.filename() / "", fs::path("link"), fs::path("../data/./link/")}) {
    source.path = key;
    expect_two_scenes();
  }
  const Variable root("L5KIT_DATA_FOLDER", std::exchange(source.data_root, {}));
  expect_two_scenes();
}

TEST_F(Zarr, WithoutScenesOrAgentsGivesEmptyDatasets) {
  EXPECT_EQ(Dataset::agents(write_scenes(data, {})).size(), 0);
  source = write_scenes(data, {empty_scene(2), empty_scene(0), empty_scene(1)});
  EXPECT_EQ(Dataset::agents(source, {0, 0}).size(), 0);
  EXPECT_EQ(values_of<std::int64_t>(whole_batch(Dataset::ego(source))["scene_index"]),
            (std::vector<std::int64_t>{0, 0, 2}));
}

TEST_F(Zarr, IsRefusedByTheKeyThatIsWrong) {
  for (const auto [from, to, named] : {std::array{"\"blosc\"", "\"lzma\"", "lzma"},
                                       {"\"zarr_format\": 2", "\"zarr_format\": 1", "zarr_format"},
                                       {"\"filters\": null", R"("filters": [{"id": "delta"}])", "filters"},
                                       {"\"centroid\"", "\"centre\"", "no field 'centroid'"},
                                       {"\"<u8\"", "\"<f8\"", "'track_id' of row 0"},
                                       {"\"<u8\"", "\"<U2\"", "'track_id' is 1 x text; write it as 1 x uint64"},
                                       {"\"<f8\"", "\"<i8\"", "'centroid' is 2 x int64; write it as 2 x float64"},
                                       {"17", "16", "'label_probabilities' is 16 x float32"},
                                       {"        50", "10000000", "a chunk may hold"},
                                       {"\"<u8\"", "8", "dtype"},
                                       {"        14", "13", "agents has 13 rows"},
                                       {"        50", "0", "chunks"},
                                       {"        50", "51", "cut or corrupt"},
                                       {"{", "[", "not JSON: line 2 has an unexpected ':'"}}) {
    const std::string sound = text_of(zarr / "agents/.zarray");
    replace_in_file(zarr / "agents/.zarray", from, to);
    EXPECT_TRUE(is_refused(named));
    write_file(zarr / "agents/.zarray", sound);
  }
}

TEST_F(Zarr, IsRefusedWhenAPartIsCutOrMissing) {
  fs::resize_file(zarr / "agents/0", 40);
  EXPECT_TRUE(is_refused("agents/0: this chunk is cut"));
  fs::remove(zarr / "agents/0");
  EXPECT_TRUE(is_refused("agents/0: this chunk is missing (rows 0 to 13)"));
  fs::remove(zarr / "frames/.zarray");
  EXPECT_TRUE(is_refused("frames/.zarray is missing"));
  fs::remove_all(zarr);
  EXPECT_TRUE(is_refused("no such folder"));
}

TEST_F(Zarr, IsRefusedByTheRowsOfACorruptChunk) {
  demo::write_zarr(zarr, two_scenes(), {.chunk_rows = 5});
  overwrite(zarr / "agents/1", 16, std::int32_t{1 << 30});  // Where blosc's first block starts.
  EXPECT_TRUE(is_refused("agents/1: this chunk is cut or corrupt"));
  EXPECT_TRUE(is_refused("(rows 5 to 9)"));
}

TEST_F(Zarr, IsRefusedByTheRowOfAWrongInterval) {
  struct Case {
    const char* chunk;
    std::size_t at;
    std::array<std::int64_t, 2> interval;
    const char* named;
  };
  constexpr std::size_t scene_1 = 96, agents_of_frame_2 = 2 * 136 + 8, faces_of_frame_2 = 2 * 136 + 24;
  for (const auto& [chunk, at, interval, named] :
       {Case{"scenes/0", scene_1, {7, 4}, "scenes: frame_index_interval of row 1 is [7, 4), which runs backward"},
        {"scenes/0", scene_1, {4, 8}, "row 1 is [4, 8), but frames has 7 rows"},
        {"scenes/0", scene_1, {3, 7}, "row 1 is [3, 7), but must start at 4"},
        {"scenes/0", scene_1, {4, 6}, "covers 6 frames, but there are 7"},
        {"frames/0", agents_of_frame_2, {6, 4}, "frames: agent_index_interval of row 2 is [6, 4), which runs backward"},
        {"frames/0", agents_of_frame_2, {-1, 6}, "row 2 is [-1, 6), but agents has 14 rows"},
        {"frames/0", agents_of_frame_2, {4, INT64_MAX}, "but agents has 14 rows"},
        {"frames/0", agents_of_frame_2, {5, 6}, "row 2 is [5, 6), but must start at 4"},
        {"frames/0", faces_of_frame_2, {0, 1}, "traffic_light_faces_index_interval of row 2 is [0, 1), but"}}) {
    plain_agents();
    overwrite(zarr / chunk, at, interval);
    EXPECT_TRUE(is_refused(named));
  }
}

TEST_F(Zarr, IsReadWithOtherTypesOfNumber) {
  plain_agents();
  for (std::size_t row = 0; row < 14; ++row) {
    overwrite(zarr / "agents/0", row * 116 + 48, std::array<std::int32_t, 17>{0, 0, 0, 1});
    overwrite(zarr / "agents/0", row * 116 + 40, row % 2 == 0 ? 3.0 : 0x1p40);
  }
  std::string header = text_of(zarr / "agents/.zarray");
  write_file(zarr / "agents/.zarray", header.replace(header.rfind("<f4"), 3, "<i4"));
  replace_in_file(zarr / "agents/.zarray", "<u8", "<f8");
  expect_two_scenes();

  const auto half = [](std::uint16_t bits) {
    return ZarrField::of_type("<f2")->real(reinterpret_cast<std::byte*>(&bits));
  };
  EXPECT_EQ(half(0x3c00), 1);
  EXPECT_EQ(half(0xc100), -2.5);
  EXPECT_EQ(half(0x0001), 0x1p-24);
  EXPECT_EQ(half(0x7c00), INFINITY);
  EXPECT_TRUE(std::isnan(half(0x7e00)));
}

TEST_F(Zarr, IsReadThroughLinksToItsTablesAndChunks) {
  for (const char* name : {"agents/0", "frames"}) {
    const fs::path moved = folder / fs::path(name).filename();
    fs::rename(zarr / name, moved);
    fs::create_symlink(moved, zarr / name);
  }
  expect_two_scenes();
  fs::remove(folder / "0");
  EXPECT_TRUE(refuses([this] { Dataset::all_agents(source); }, "agents/0: cannot open it"));
}

TEST_F(Zarr, RefusesAMaskWithAnAbsentChunkOrABrokenLink) {
  demo::write_agents_mask(zarr, "0.5", std::vector<std::array<std::uint32_t, 2>>(14, {1, 1}));
  EXPECT_EQ(Dataset::agents(source, {1, 1}).size(), 14);
  fs::remove(zarr / "agents_mask/0.5/0.0");
  EXPECT_TRUE(refuses([this] { Dataset::agents(source, {1, 1}); }, "0.0: this chunk is missing"));
  fs::create_symlink(folder / "absent", zarr / "agents_mask/0.5/0.0");
  EXPECT_TRUE(refuses([this] { Dataset::agents(source, {1, 1}); }, "0.0: cannot open it"));
}

TEST_F(Zarr, IsNamedAsStillInItsArchive) {
  for (const auto [archive, key] : {std::array{"b.tar", "b.zarr"},
                                    {"b.tar", "b.tar"},
                                    {"b.tar", "b.tar/b.zarr"},
                                    {"b.zarr.tar.gz", "b.zarr"},
                                    {"train.tar", "scenes/train.zarr"},
                                    {"scenes.zip", "scenes/train.zarr"}}) {
    write_file(data / archive, "packed");
    source.path = key;
    EXPECT_TRUE(is_refused((data / archive).string() + ": the data is still in its"));
    fs::remove(data / archive);
  }
  write_file(folder / "data.tar", "what was unpacked");
  EXPECT_TRUE(is_refused("no such folder"));
}

}  // namespace
}  // namespace rasterfeed::test
