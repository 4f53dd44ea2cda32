#include <csignal>
#include <set>
#include <thread>

#include "cli/npy.h"
#include "program.h"

namespace rasterfeed::test {
namespace {

class Command : public Program {
 protected:
  fs::path write_indices(const std::vector<std::int64_t>& indices) const {
    const std::string values(reinterpret_cast<const char*>(indices.data()), indices.size() * sizeof(std::int64_t));
    write_file(folder / "indices.npy",
               cli::npy_header(DType::int64, std::array{std::int64_t(indices.size())}) + values);
    return folder / "indices.npy";
  }

  Process start_serving() const {
    fs::remove(folder / "serve.err");
    Process server = start({"serve", "--launcher", launcher, "--renderer", "cpu", "--workers", "2"}, "serve");
    EXPECT_TRUE(eventually([this] { return bool(contains(text_of(folder / "serve.err"), "serving at")); }));
    return server;
  }

  /// A trainer whose renderers have its ring.
  Process start_trainer(Words flags) const {
    flags.insert(flags.begin(), {"bench", "--seconds", "1000"});
    Process trainer = start(on_town(flags));
    EXPECT_TRUE(eventually([this] { return !rings().empty(); }));
    return trainer;
  }

  /// The mappings of shared memory that this test's renderers have.
  Words rings() const {
    Words found;
    for (const pid_t id : processes("rasterfeed-cpu")) {
      const std::string maps = text_of("/proc/" + std::to_string(id) + "/maps");
      if (const auto at = maps.find("/dev/shm/"); at != std::string::npos) {
        found.push_back(maps.substr(at, maps.find_first_of(" \n", at) - at));
      }
    }
    return found;
  }

  void expect_nothing_left_after(int signal) const {
    Process trainer = start_trainer({"--workers", "2"});
    const fs::path ring = rings().at(0);
    EXPECT_FALSE(fs::is_empty(temporary));
    ::kill(trainer.id(), signal);
    EXPECT_TRUE(contains(trainer.end(hang_ms), "signal " + std::to_string(signal)));
    EXPECT_TRUE(eventually([this] { return processes().empty(); }));
    EXPECT_TRUE(fs::is_empty(temporary));
    EXPECT_FALSE(fs::exists(ring));
    EXPECT_EQ(text_of(folder / "command.err").find("error"), std::string::npos);
  }

  const fs::path launcher = folder / "launcher";
};

TEST_F(Command, ExplainsEachSubcommand) {
  for (const char* name : {"demo", "prepare", "preview", "export", "bench", "serve", "doctor"}) {
    EXPECT_TRUE(contains(output_of({}), name));
    EXPECT_TRUE(contains(output_of({name, "--help"}), std::string("rasterfeed ") + name));
  }
}

TEST_F(Command, DemoWritesATownAndTrainsOnIt) {
  EXPECT_TRUE(contains(output_of({"demo", "--out", out, "--steps", "3"}), "step    3"));
  EXPECT_TRUE(text_of(out / "preview.png").starts_with("\x89PNG"));
  expect_error({"demo", "--out", data}, "holds other files");

  write_file(out / "config.yaml", "my own: [");
  write_file(out / "preview.png", "my own");
  make_folders(out / "scenes/town.zarr/agents_mask/mine");
  fs::remove(out / "meta.json");
  EXPECT_TRUE(
      contains(output_of({"demo", "--out", out, "--steps", "1"}), "kept as they were: config.yaml, semantic_map"));
  EXPECT_EQ(text_of(out / "config.yaml"), "my own: [");
  EXPECT_EQ(text_of(out / "preview.png"), "my own");
  EXPECT_TRUE(fs::exists(out / "scenes/town.zarr/agents_mask/mine") && fs::exists(out / "meta.json"));
}

TEST_F(Command, PreviewReplacesAPictureButNoOtherFile) {
  write_file(out, "my notes");
  expect_error(on_town({"preview", "--count", "1", "--out", out}), "a file of another kind");
  EXPECT_EQ(text_of(out), "my notes");
  write_file(out, "\x89PNG of before");
  output_of(on_town({"preview", "--count", "1", "--out", out}));
  EXPECT_GT(text_of(out).size(), 100);
}

TEST_F(Command, PrepareCountsTheSamples) {
  EXPECT_TRUE(contains(output_of(on_town({"prepare", "--dataset", "ego"})), "60 samples of 9 x 50 x 72"));
  expect_error(on_town({"prepare", "--dataset", "ego", "--min-frame-future", "3"}),
               "--min-frame-future selects agents");
}

TEST_F(Command, PreviewWritesASheetOfTheSamples) {
  output_of(on_town({"preview", "--count", "3", "--out", out}));
  const std::string png = text_of(out);
  ASSERT_TRUE(png.starts_with("\x89PNG"));
  // Its width is that of three images of 72 pixels, each enlarged six times, and of four gaps of 6.
  EXPECT_EQ(png.substr(16, 4), std::string("\0\0\x05\x28", 4));
}

TEST_F(Command, ExportWritesWhatALoaderGivesInTheOrderAsked) {
  const std::vector<std::int64_t> indices = {9, 0, -1, 9};
  output_of(on_town({"export", "--indices", write_indices(indices), "--out", out}));
  Stream wanted;
  append(wanted, whole_batch(Dataset::agents(source).subset(indices)));
  Stream files;
  for (const auto& entry : fs::directory_iterator(out)) {
    const std::string bytes = text_of(entry);
    files[entry.path().stem()] = bytes.substr(bytes.find(" \n") + 2);
  }
  EXPECT_TRUE(same_stream(files, wanted));
  EXPECT_TRUE(
      contains(text_of(out / "image.npy").substr(0, 128), "'|u1', 'fortran_order': False, 'shape': (4,9,50,72,)"));
}

TEST_F(Command, BenchPrintsOneLineOfJson) {
  const std::string json = output_of(on_town({"bench", "--json", "--seconds", "0.1", "--dtype", "bfloat16"}));
  const std::string start = R"({"samples_per_second":)";
  ASSERT_TRUE(json.starts_with(start) && json.ends_with("}\n")) << json;
  EXPECT_GT(std::stod(json.substr(start.size())), 0);
  EXPECT_TRUE(processes().empty());
  EXPECT_TRUE(fs::is_empty(temporary));
}

TEST_F(Command, NamesAFileThatIsCutOrMissing) {
  for (const char* name : {"scenes/town.zarr/agents/0", "scenes/town.zarr/frames/.zarray",
                           "semantic_map/semantic_map.pb", "meta.json", "config.yaml"}) {
    SCOPED_TRACE(name);
    const std::string whole = text_of(data / name);
    write_file(data / name, whole.substr(0, whole.size() / 2));
    expect_export_error(name);
    fs::remove(data / name);
    expect_export_error(fs::path(name).filename().string());
    write_file(data / name, whole);
  }
  output_of(on_town({"prepare"}));
}

TEST_F(Command, NamesAnUnknownCodec) {
  replace_in_file(data / source.path / "agents/.zarray", "\"blosc\"", "\"brotli\"");
  expect_export_error("brotli");
}

TEST_F(Command, NamesAWrongConfigValue) {
  replace_in_file(config, "[72, 50]", "[72, -50]");
  expect_export_error("raster_params.raster_size is -50");
}

TEST_F(Command, NamesAWrongArgument) {
  expect_export_error("--workers is 'many'", {"--workers", "many"});
  expect_export_error("vulkan", {"--renderer", "vulkan"});
  expect_export_error("'tpu'", {"--device", "tpu"});
  expect_export_error("--bogus", {"--bogus"});
  expect_export_error("no agent is selected", {"--min-frame-history", "500"});
  expect_export_error("index 999999", {"--indices", write_indices({0, 999'999})});
  expect_export_error("not a .npy file", {"--indices", config});
  expect_error(on_town({"export", "--out", config / "out"}), "cannot make this folder");
  expect_error({"export"}, "is required");
  expect_error({"exprot"}, "exprot");
}

TEST_F(Command, NamesAMissingGlDriver) {
  const Variable no_driver("__EGL_VENDOR_LIBRARY_FILENAMES", folder / "absent.json");
  expect_export_error("gl", {"--renderer", "gl"});
  expect_error({"serve", "--launcher", launcher, "--renderer", "gl"}, "gl");
  EXPECT_FALSE(fs::exists(launcher));
}

TEST_F(Command, NamesAMissingGpu) {
  const Variable no_gpu("CUDA_VISIBLE_DEVICES", "");
  expect_export_error("cuda:0", {"--device", "cuda:0"});
#ifdef RASTERFEED_HAS_GL
  expect_export_error("no GPU 3", {"--renderer", "gl", "--render-gpus", "3"});
#endif
}

TEST_F(Command, RefusesATimeoutWithAUnit) {
  const Variable timeout("RASTERFEED_TIMEOUT", "2m");
  expect_export_error("RASTERFEED_TIMEOUT is '2m'");
}

TEST_F(Command, WorksUnderLongAndUnusualFolders) {
  fs::path odd = folder / "my files é 車";
  for (int i = 0; i < 8; ++i) odd /= std::string(200, 'x');
  make_folders(odd);
  fs::create_directory_symlink(data, odd / "data");
  const Variable long_temporary("TMPDIR", odd / "");
  prelude = R"(export RASTERFEED_CACHE="$TMPDIR/cache/")";
  EXPECT_TRUE(contains(output_of({"export", "--dataset", "ego", "--config", odd / "data/config.yaml", "--data",
                                  odd / "data/", "--source", source.path / "", "--out", odd / "out/"}),
                       "60 samples"));
}

TEST_F(Command, WorksWithClosedStandardStreams) {
  prelude = "exec <&- 2>&-";
  EXPECT_TRUE(contains(output_of(on_town({"export", "--dataset", "ego", "--out", out})), "60 samples"));
}

TEST_F(Command, FailsWhenItsResultOrItsStoreCannotBeWritten) {
  prelude = "ulimit -f 8";
  expect_export_error("cannot write it (File too large); free space or write elsewhere (RASTERFEED_CACHE");
  for (const auto& entry : fs::recursive_directory_iterator(cache)) EXPECT_NE(entry.path().filename(), "unfinished");
  prelude = "exec >/dev/full";
  expect_error(on_town({"prepare"}), "standard output");
}

TEST_F(Command, StartsMoreRenderersThanTheSoftLimitOnDescriptorsAllows) {
  prelude = "ulimit -S -n 32";
  EXPECT_TRUE(contains(output_of(on_town({"bench", "--seconds", "0.01", "--workers", "12"})), "samples/s"));
}

TEST_F(Command, GivesUpOnRenderersThatCannotStart) {
  const Variable quiet("RASTERFEED_LOG", "off");
  const Variable timeout("RASTERFEED_TIMEOUT", "1");
  for (const auto [script, cause] :
       {std::array{"echo 'libfoo is missing' >&2; exit 127", "status 127 (libfoo is missing)"},
        {"kill -9 $$", "killed by signal 9"},
        {"exec sleep 100", "no answer for 1 s"}}) {
    fake_helper("rasterfeed-cpu", script);
    EXPECT_EQ(start({"serve", "--launcher", launcher}).end(hang_ms), "exited with status 1");
    EXPECT_TRUE(contains(text_of(folder / "command.err"), cause));
    EXPECT_FALSE(fs::exists(launcher));
  }
}

TEST_F(Command, LeavesNothingAfterCtrlC) { expect_nothing_left_after(SIGINT); }

TEST_F(Command, LeavesNothingAfterItIsKilled) { expect_nothing_left_after(SIGKILL); }

TEST_F(Command, ServeFeedsTwoTrainersAndOutlivesAThird) {
  const std::array datasets = {Dataset::ego(source), Dataset::agents(source)};
  LoaderOptions options{.batch_size = 5, .shuffle = true, .image_dtype = DType::uint8};
  const std::array wanted = {read_all(Loader(datasets[0], options).epoch()),
                             read_all(Loader(datasets[1], options).epoch())};
  Process server = start_serving();
  expect_error({"serve", "--launcher", launcher}, "already runs");
  Process third = start_trainer({"--launcher", launcher});
  ::kill(third.id(), SIGSTOP);

  options.launcher = launcher;
  std::thread other([&] { EXPECT_TRUE(same_stream(read_all(Loader(datasets[1], options).epoch()), wanted[1])); });
  EXPECT_TRUE(same_stream(read_all(Loader(datasets[0], options).epoch(), [&](int) { third.end(); }), wanted[0]));
  other.join();
  EXPECT_TRUE(eventually([this] { return rings().empty(); }));
  EXPECT_EQ(processes("rasterfeed-cpu").size(), 2U);

  ::kill(server.id(), SIGINT);
  EXPECT_EQ(server.end(hang_ms), "exited with status 0");
  EXPECT_TRUE(processes().empty());
  EXPECT_FALSE(fs::exists(launcher));
}

TEST_F(Command, ATrainerGoesOnWhenAKilledServeIsStartedAgain) {
  const Dataset dataset = Dataset::ego(source);
  LoaderOptions options{.batch_size = 3, .image_dtype = DType::uint8, .prefetch_batches = 2};
  const Stream wanted = read_all(Loader(dataset, options).epoch());
  std::optional<Process> server = start_serving();
  const auto restart = [&](int batches) {
    if (batches != 4) return;
    server.reset();
    server.emplace(start_serving());
  };
  options.launcher = launcher;
  EXPECT_TRUE(same_stream(read_all(Loader(dataset, options).epoch(), restart), wanted));
}

TEST_F(Command, ATrainerGivesUpOnAServeThatStaysAway) {
  const Variable timeout("RASTERFEED_TIMEOUT", "3");
  Process server = start_serving();
  Process trainer = start_trainer({"--launcher", launcher});
  server.end();
  EXPECT_EQ(trainer.end(hang_ms), "exited with status 1");
  EXPECT_TRUE(contains(text_of(folder / "command.err"), "error: " + launcher.string() + ": the launcher"));
}

TEST(Npy, IndicesOfAnyIntegerTypeAreRead) {
  const auto parse = [](const std::string& type, const std::string& shape, const std::string& values) {
    const std::string header = "{'descr': '" + type + "', 'fortran_order': False, 'shape': (" + shape + "), }\n";
    return cli::parse_npy_indices(std::string("\x93NUMPY\1\0", 8) + char(header.size()) + '\0' + header + values,
                                  "i.npy");
  };
  EXPECT_EQ(parse(">i2", "2,", "\x01\x02\xff\xfe"), (std::vector<std::int64_t>{258, -2}));
  EXPECT_EQ(parse("<u2", "2,", "\x01\x02\xff\xfe"), (std::vector<std::int64_t>{513, 65279}));
  EXPECT_TRUE(refuses([&] { parse("<f4", "1,", "abcd"); }, "'<f4'"));
  EXPECT_TRUE(refuses([&] { parse("|u1", "2, 2", "abcd"); }, "one dimension"));
  EXPECT_TRUE(refuses([&] { parse("<i4", "2,", "abcd"); }, "should hold 2"));
  EXPECT_TRUE(refuses([&] { parse("<i4", "99999999999999999999,", "abcd"); }, "its shape is"));
}

}  // namespace
}  // namespace rasterfeed::test
