#include <thread>

#include "producer/sources/cache/claim.h"
#include "store_fixture.h"

namespace rasterfeed::test {
namespace {

TEST_F(Store, IsBuiltOnceFromDataThatIsReadOnlyAndStaysAsItWas) {
  const auto files = [this] {
    std::map<fs::path, fs::file_time_type> times = {{data, fs::last_write_time(data)}};
    for (const auto& entry : fs::recursive_directory_iterator(data)) times[entry] = entry.last_write_time();
    return times;
  };
  const auto before = files();  // Since root may write all the same.
  for (const auto& [path, time] : before) fs::permissions(path, fs::perms::owner_write, fs::perm_options::remove);
  Dataset::agents(source);
  write_file(store() / "witness", "");
  expect_two_scenes();
  EXPECT_TRUE(fs::exists(store() / "witness"));
  EXPECT_TRUE(files() == before);
  for (const auto& [path, time] : before) fs::permissions(path, fs::perms::owner_write, fs::perm_options::add);
}

TEST_F(Store, IsKeptWhenStrayFilesAppearInItsSource) {
  expect_two_scenes();
  write_file(store() / "witness", "");
  make_folders(zarr / "agents/.ipynb_checkpoints");
  for (const char* name : {".DS_Store", "agents/._0", "agents/0 (1)", "agents/.ipynb_checkpoints/0"}) {
    write_file(zarr / name, "stray");
  }
  expect_two_scenes();
  EXPECT_TRUE(fs::exists(store() / "witness"));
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

TEST_F(Store, IsRebuiltUnderARunningTrainerWhicheverFileHasAChangedByte) {
  const auto read = [this] {
    return read_all(
        Loader(Dataset::agents(source, {1, 1}), {.batch_size = 2, .renderers = {Renderer::cpu, 2}}).epoch());
  };
  const Stream wanted = read();
  // The trainer's process reads the first two, and only renderers the others.
  for (const fs::path& file : {entries("-1-1-0-0").at(0) / "agent_row", store() / "frame_agents",
                               store() / "agent_centroid", store() / "scene_host"}) {
    const std::string sound = text_of(file);
    write_file(file, char(sound[0] ^ 1) + sound.substr(1));
    EXPECT_TRUE(same_stream(read(), wanted)) << file;
    EXPECT_EQ(text_of(file), sound);
  }
  replace_in_file(store() / "scene_host", "host-a", "host-b");
  const Dataset dataset = Dataset::agents(source, {1, 1});
  write_file(store() / "frame_timestamp", std::string(fs::file_size(store() / "frame_timestamp"), 'x'));
  EXPECT_EQ(dataset.info(0).timestamp, 100'001'000);
  EXPECT_TRUE(same_stream(read(), wanted));
}

TEST_F(Store, IsRebuiltWhenTheCacheIsDeletedInUseUnlessTheDataHasChanged) {
  const Dataset dataset = Dataset::agents(source, {1, 1});
  const auto read = [&] { return read_all(Loader(dataset, {.renderers = {Renderer::cpu, 1}}).epoch()); };
  const Stream wanted = read();
  fs::remove_all(cache);
  EXPECT_TRUE(same_stream(read(), wanted));
  demo::write_zarr(zarr, two_scenes(100));
  fs::remove_all(cache);
  EXPECT_TRUE(refuses(read, "the data has changed while it was in use"));
}

TEST_F(Store, IsNotMarkedAgainByAReaderOfTheOneThatItReplaced) {
  expect_two_scenes();
  replace_in_file(store() / "scene_host", "host-a", "host-b");
  const Scenes old(store());
  EXPECT_TRUE(refuses([&] { old.scene_host[0]; }, "checksum", ErrorKind::system));
  expect_two_scenes();
  EXPECT_TRUE(refuses([&] { old.scene_host[0]; }, "checksum", ErrorKind::system));
  EXPECT_FALSE(fs::exists(store() / damage_mark_name));
}

TEST_F(Store, WhoseColumnsDoNotBelongTogetherIsNotReadOutOfBounds) {
  expect_two_scenes();
  fs::copy_file(store() / "scene_frames", store() / "scene_agents", fs::copy_options::overwrite_existing);
  EXPECT_TRUE(refuses([this] { Dataset::agents(source); }, "disagree on scene 0", ErrorKind::system));
}

TEST_F(Store, OfALaterFormatIsNotMisread) {
  expect_two_scenes();
  replace_in_file(store() / "manifest.json", "\"version\": 1", "\"version\": 2");
  EXPECT_TRUE(refuses([this] { const Scenes scenes(store()); }, "format version 2"));
}

TEST_F(Store, IsSharedByEightRanksThatFindNoneOrADamagedOne) {
  const auto start_ranks = [this] {
    std::vector<std::thread> threads(8);
    for (std::thread& thread : threads) {
      thread = std::thread([this] { EXPECT_NO_THROW(EXPECT_EQ(Dataset::agents(source, {1, 1}).size(), 6)); });
    }
    for (std::thread& thread : threads) thread.join();
    EXPECT_EQ(entries("-scenes").size(), 1U);
    expect_two_scenes();
  };
  start_ranks();
  fs::resize_file(store() / "agent_yaw", 3);
  start_ranks();
  write_file(store() / damage_mark_name, "");
  start_ranks();
}

TEST_F(Store, LetsACallerGiveUpWaitingForAnotherBuilder) {
  expect_two_scenes();
  const fs::path wanted = store();
  fs::remove_all(wanted);
  const Claim claim(wanted.parent_path(), wanted.filename(), "test", 1);
  int calls = 0;
  source.while_waiting = [&calls] {
    if (++calls == 5) throw Error(ErrorKind::input, "enough");
  };
  EXPECT_TRUE(is_refused("enough"));
  EXPECT_TRUE(processes().empty());
}

TEST_F(Store, NamesACacheThatCannotBeWritten) {
  write_file(cache, "a file");
  EXPECT_TRUE(is_refused("set RASTERFEED_CACHE"));
}

}  // namespace
}  // namespace rasterfeed::test
