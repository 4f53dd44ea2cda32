#pragma once

#include "common/os/process.h"
#include "tests/support/streams.h"

namespace rasterfeed::test {

using Words = std::vector<std::string>;

inline constexpr int hang_ms = 120'000;

/// Runs `rasterfeed` as a user does, beside a small town.
class Program : public Sandbox {
 protected:
  Program() {
    write_file(config, replaced(replaced(text_of(config), "[224, 224]", "[72, 50]"), "history_num_frames: 10",
                                "history_num_frames: 2"));
    source.config = load_config(config);
  }

  /// Its output goes to the files NAME.out and NAME.err.
  Process start(const Words& words, const std::string& name = "command") const {
    Words arguments = {"-c", R"(exec >"$0.out" 2>"$0.err"; )" + prelude + "\nexec \"$@\"", folder / name, program};
    arguments.insert(arguments.end(), words.begin(), words.end());
    return {"/bin/sh", {arguments}};
  }

  Words on_town(Words words) const {
    words.insert(words.end(), {"--config", config, "--data", data, "--source", source.path});
    return words;
  }

  std::string output_of(const Words& words) const {
    EXPECT_EQ(start(words).end(hang_ms), "exited with status 0") << text_of(folder / "command.err");
    return text_of(folder / "command.out");
  }

  void expect_error(const Words& words, std::string_view part) const {
    const std::string ending = start(words).end(hang_ms);
    std::string error = text_of(folder / "command.err");
    // The second comes only on a slow machine.
    while (error.starts_with("rasterfeed: auto chose") || error.starts_with("rasterfeed: building the store")) {
      error.erase(0, std::min(error.find('\n'), error.size() - 1) + 1);
    }
    EXPECT_TRUE(ending == "exited with status 1" || ending == "exited with status 2") << ending;
    EXPECT_TRUE(error.starts_with("rasterfeed: error: ") && error.find('\n') == error.size() - 1) << error;
    EXPECT_TRUE(contains(error, part));
  }
  void expect_export_error(std::string_view part, const Words& flags = {}) const {
    Words words = on_town({"export", "--out", out});
    words.insert(words.end(), flags.begin(), flags.end());
    expect_error(words, part);
    EXPECT_TRUE(!fs::exists(out) || fs::is_empty(out));
  }

  /// Makes the program start this shell script in place of one of its helpers.
  void fake_helper(const std::string& name, const std::string& script) {
    if (program.parent_path() != folder) fs::copy_file(program, folder / "rasterfeed");
    program = folder / "rasterfeed";
    write_file(folder / name, "#!/bin/sh\n" + script);
    fs::permissions(folder / name, fs::perms::owner_all);
  }

  fs::path program = fs::read_symlink("/proc/self/exe").replace_filename("rasterfeed");
  std::string prelude;  ///< Shell commands that come before the program.
  Source source = write_small_town(data);
  const fs::path config = data / "config.yaml";
  const fs::path out = folder / "out";
};

}  // namespace rasterfeed::test
