#pragma once

#include <csignal>

#include "common/os/process.h"
#include "consumer/stats/query.h"
#include "tests/support/streams.h"

namespace rasterfeed::test {

/// Runs the `rasterfeed` program on a small town.
class Daemon : public Sandbox {
 protected:
  using Words = std::vector<std::string>;
  static constexpr int hang_ms = 120'000;

  Daemon() { replace_in_file(data / "config.yaml", "[224, 224]", "[72, 50]"); }

  /// All its output goes to the file `name`.
  Process start(const std::string& name, const Words& words) const {
    fs::remove(folder / name);
    Words arguments = {"-c", R"(exec >"$0" 2>&1; )" + prelude + " \"$@\"", folder / name, program};
    arguments.insert(arguments.end(), words.begin(), words.end());
    return {"/bin/sh", {arguments}};
  }

  Process start_bench(const std::string& name, Words flags) const {
    flags.insert(flags.begin(), {"bench", "--config", data / "config.yaml", "--data", data, "--source", source.path});
    return start(name, flags);
  }

  void serve(Words flags = {"--renderer", "cpu", "--workers", "2"}) {
    flags.insert(flags.begin(), {"serve", "--launcher", launcher});
    server.emplace(start("serve", flags));
    ASSERT_TRUE(eventually([this] { return says("serve", "serving at"); })) << text_of(folder / "serve");
  }

  void TearDown() override {
    if (!server) return;
    ::kill(server->id(), SIGTERM);
    server->end(hang_ms);
  }

  bool says(const std::string& name, std::string_view part) const { return contains(text_of(folder / name), part); }
  Report report() const { return query_launcher(launcher).value(); }

  Loader attach(LoaderOptions with) const {
    with.launcher = launcher;
    return {dataset, std::move(with)};
  }

  /// Makes `serve` start this shell script as that renderer. In it, $CPU is the real cpu renderer.
  void fake_renderer(const std::string& name, const std::string& script) {
    const fs::path real = helper_program("rasterfeed-cpu");
    if (program.parent_path() != folder) {
      fs::copy_file(program, folder / "rasterfeed");
      fs::create_symlink(real, folder / "rasterfeed-cpu");
      program = folder / "rasterfeed";
    }
    fs::remove(folder / name);
    write_file(folder / name, "#!/bin/sh\nCPU='" + real.string() + "'\n" + script);
    fs::permissions(folder / name, fs::perms::owner_all);
  }

  fs::path program = fs::read_symlink("/proc/self/exe").replace_filename("rasterfeed");
  std::string prelude = "exec";  ///< Shell words before the program.
  Source source = write_small_town(data);
  Dataset dataset = Dataset::concat(std::vector(4, Dataset::ego(source)));
  LoaderOptions options{.batch_size = 8,
                        .shuffle = true,
                        .image_dtype = DType::uint8,
                        .renderers = {Renderer::cpu, 1},
                        .prefetch_batches = 3};
  const fs::path launcher = folder / "launcher";
  std::optional<Process> server;
};

}  // namespace rasterfeed::test
