#include <fcntl.h>
#include <sys/file.h>
#include <zlib.h>
#include <zstd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "common/store/store.h"
#include "demo/zarr_writer.h"
#include "tests/support/streams.h"

namespace rasterfeed::test {
namespace {

/// Two scenes of 4 and 3 frames. Agent row n lies at x = n + shift.
std::vector<demo::Scene> two_scenes(double shift = 0) {
  std::vector<demo::Scene> scenes = {empty_scene(4), empty_scene(3)};
  scenes[1].host = "höst-車";
  for (demo::Scene& scene : scenes) {
    for (demo::Frame& frame : scene.frames) {
      for (const std::uint64_t track : {3ULL, 1ULL << 40}) frame.agents.push_back(car(track, shift++, -2, 0.5F));
    }
  }
  return scenes;
}

class Store : public Sandbox {
 protected:
  /// The cache's entries whose names end in `ending`.
  std::vector<fs::path> entries(std::string_view ending) const {
    std::vector<fs::path> found;
    std::error_code ignored;
    for (const auto& shelf : fs::directory_iterator(cache, ignored)) {
      for (const auto& entry : fs::directory_iterator(shelf, ignored)) {
        if (entry.path().string().ends_with(ending)) found.push_back(entry);
      }
    }
    return found;
  }
  fs::path store() const { return entries("-scenes").at(0); }

  void expect_two_scenes(double shift = 0) const {
    EXPECT_EQ(Dataset::all_agents(source).size(), 14);
    ASSERT_EQ(entries("-scenes").size(), 1U);
    const Scenes scenes(store());
    EXPECT_EQ(scenes.scene_frames[1].begin, 4U);
    EXPECT_STREQ(scenes.scene_host[1].data(), "höst-車");
    EXPECT_EQ(scenes.frame_timestamp[6], 200'001'000);
    for (std::uint64_t row = 0; row < 14; ++row) {
      const Place place = scenes.place_of_agent(row);
      EXPECT_EQ(place.frame, row / 2);
      EXPECT_EQ(scenes.track_id_of(place.scene, row), row % 2 == 0 ? 3 : 1ULL << 40);
      EXPECT_EQ(scenes.agent_centroid[row], (Point{static_cast<double>(row) + shift, -2}));
      EXPECT_EQ(scenes.agent_extent[row], (Extent{4, 2, 1.5}));
      EXPECT_EQ(scenes.agent_yaw[row], 0.5F);
      EXPECT_EQ(scenes.agent_probability[row], 1);
      EXPECT_EQ(scenes.agent_class[row], AgentClass::car);
    }
    EXPECT_TRUE(entries("unfinished").empty());
  }

  ::testing::AssertionResult is_refused(std::string_view part) const {
    const auto result = refuses([this] { Dataset::all_agents(source); }, part);
    EXPECT_TRUE(entries("-scenes").empty() && entries("unfinished").empty());
    return result;
  }

  /// Writes the agents as one plain chunk, and returns it.
  std::string plain_agents() const {
    demo::write_zarr(zarr, two_scenes(), {.chunk_rows = 14, .compressor = "none"});
    return text_of(zarr / "agents/0");
  }

  Source source = write_scenes(data, two_scenes());
  const fs::path zarr = data / source.zarr;
};

TEST_F(Store, IsBuiltOnceAndNeverInTheData) {
  const auto files = [this] { return std::distance(fs::recursive_directory_iterator(data), {}); };
  const auto before = files();
  Dataset::agents(source);
  write_file(store() / "witness", "");
  expect_two_scenes();
  EXPECT_TRUE(fs::exists(store() / "witness"));
  EXPECT_EQ(files(), before);
}

TEST_F(Store, IsRebuiltWhenItsSourceChanges) {
  expect_two_scenes();
  demo::write_zarr(zarr, two_scenes(100));
  expect_two_scenes(100);
}

TEST_F(Store, IsRebuiltWhenAFileIsCutOrMissing) {
  expect_two_scenes();
  for (const char* name : {"agent_centroid", "scene_frames", "manifest.json"}) {
    fs::resize_file(store() / name, fs::file_size(store() / name) / 2);
    expect_two_scenes();
    fs::remove(store() / name);
    expect_two_scenes();
  }
}

TEST_F(Store, ReportsAChangedByteToTheTrainerAndIsThenRebuilt) {
  expect_two_scenes();
  std::string bytes = text_of(store() / "agent_centroid");
  bytes[20] ^= 1;
  write_file(store() / "agent_centroid", bytes);
  EXPECT_TRUE(refuses([this] { whole_batch(Dataset::all_agents(source)); }, "damaged", ErrorKind::system));
  expect_two_scenes();
}

TEST_F(Store, OfALaterFormatIsNotMisread) {
  expect_two_scenes();
  replace_in_file(store() / "manifest.json", "\"version\": 1", "\"version\": 2");
  EXPECT_TRUE(refuses([this] { const Scenes scenes(store()); }, "format version 2"));
}

TEST_F(Store, IsSharedByProcessesThatPrepareAtOnce) {
  std::vector<std::thread> threads(6);
  for (std::thread& thread : threads) {
    thread = std::thread([this] { EXPECT_NO_THROW(EXPECT_EQ(Dataset::agents(source, {1, 1}).size(), 6)); });
  }
  for (std::thread& thread : threads) thread.join();
  expect_two_scenes();
}

TEST_F(Store, IsBuiltAfreshOverWhatAKilledBuildLeft) {
  demo::Scene large = empty_scene(200);
  for (demo::Frame& frame : large.frames) frame.agents.assign(1000, car(1, 0, 0));
  demo::write_zarr(zarr, std::array{large}, {.chunk_rows = 200});
  std::atomic<bool> ended = false;
  std::thread killer([&] {
    while (!ended && entries("unfinished").empty()) std::this_thread::yield();
    for (const pid_t id : processes("rasterfeed-prepare")) ::kill(id, SIGKILL);
  });
  try {
    Dataset::all_agents(source);  // The build may win the race.
  } catch (const Error& error) {
    EXPECT_TRUE(contains(error.what(), "killed by signal 9"));
  }
  ended = true;
  killer.join();
  EXPECT_EQ(Dataset::all_agents(source).info(199'999).frame_index, 199);

  // The same remains, without the race.
  const fs::path unfinished = store().parent_path() / "unfinished";
  fs::rename(store(), unfinished);
  demo::write_zarr(zarr, two_scenes());
  expect_two_scenes();
}

TEST_F(Store, LetsACallerGiveUpWaitingForAnotherBuilder) {
  expect_two_scenes();
  fs::remove_all(store());
  const Descriptor lock(::open(entries("lock").at(0).c_str(), O_RDWR | O_CLOEXEC));
  ASSERT_EQ(::flock(lock.get(), LOCK_EX), 0);
  source.while_waiting = [] { throw Error(ErrorKind::input, "enough"); };
  EXPECT_TRUE(is_refused("enough"));
  EXPECT_TRUE(processes().empty());
}

TEST_F(Store, NamesACacheThatCannotBeWritten) {
  write_file(cache, "a file");
  EXPECT_TRUE(is_refused("set RASTERFEED_CACHE"));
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
    source.zarr = key;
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
                                       {"\"<u8\"", "\"<f8\"", "'track_id'"},
                                       {"\"<u8\"", "8", "dtype"},
                                       {"        14", "13", "agents has 13 rows"},
                                       {"        50", "0", "chunks"},
                                       {"        50", "51", "cut or corrupt"},
                                       {"{", "[", "not JSON"}}) {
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
  EXPECT_TRUE(is_refused("agents/0: this chunk is missing"));
  fs::remove(zarr / "frames/.zarray");
  EXPECT_TRUE(is_refused("frames/.zarray is missing"));
  fs::remove_all(zarr);
  EXPECT_TRUE(is_refused("no such folder"));
  write_file(data / "a.tar", "");
  EXPECT_TRUE(is_refused("unpack"));
}

}  // namespace
}  // namespace rasterfeed::test
