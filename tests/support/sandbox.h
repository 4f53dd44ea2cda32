#pragma once

#include <gtest/gtest.h>
#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/os/files.h"
#include "rasterfeed/error.h"

namespace rasterfeed::test {

/// Sets an environment variable for as long as it lives.
class Variable {
 public:
  Variable(std::string name, const std::string& value);
  Variable(const Variable&) = delete;
  ~Variable();

 private:
  std::string name_;
  std::optional<std::string> before_;
};

/// A test with its own folder, cache and TMPDIR. It fails if it leaves a process or a socket folder behind.
class Sandbox : public ::testing::Test {
 protected:
  Sandbox();
  ~Sandbox() override;

  /// The live processes that this test started, however indirectly, whose program's name starts with `name`.
  std::vector<pid_t> processes(std::string_view name = "rasterfeed") const;
  /// Waits for at least one such process, and signals them all.
  void signal_all(std::string_view name, int signal) const;

  const fs::path folder;
  const fs::path cache = folder / "cache";
  const fs::path data = folder / "data";
  const fs::path temporary = folder / "tmp";

 private:
  Variable cache_variable_{"RASTERFEED_CACHE", cache};
  Variable temporary_variable_{"TMPDIR", temporary};
  Variable data_variable_{"L5KIT_DATA_FOLDER", ""};
};

/// Whether `condition` comes to hold within a time that only a hang exceeds.
bool eventually(const std::function<bool()>& condition);

::testing::AssertionResult contains(std::string_view text, std::string_view part);
/// Whether `action` throws an Error of this kind whose one line has `part`.
::testing::AssertionResult refuses(const std::function<void()>& action, std::string_view part,
                                   ErrorKind kind = ErrorKind::input);

std::string text_of(const fs::path& file);
/// Replaces the first `from`, which must be there.
std::string replaced(std::string text, std::string_view from, std::string_view to);
void replace_in_file(const fs::path& file, std::string_view from, std::string_view to);

}  // namespace rasterfeed::test
