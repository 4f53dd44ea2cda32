#include "tests/support/sandbox.h"

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <thread>

namespace rasterfeed::test {
namespace {

fs::path make_folder() {
  std::string name = fs::canonical(fs::temp_directory_path()) / "rasterfeed-test-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  return name;
}

}  // namespace

Variable::Variable(std::string name, const std::string& value) : name_(std::move(name)) {
  if (const char* before = std::getenv(name_.c_str())) before_ = before;
  ::setenv(name_.c_str(), value.c_str(), 1);
}

Variable::~Variable() { before_ ? ::setenv(name_.c_str(), before_->c_str(), 1) : ::unsetenv(name_.c_str()); }

Sandbox::Sandbox() : folder(make_folder()) { fs::create_directory(temporary); }

Sandbox::~Sandbox() {
  EXPECT_TRUE(eventually([this] { return processes().empty(); })) << "a process was left behind";
  for (const pid_t left : processes()) ::kill(left, SIGKILL);
  for (const auto& entry : fs::directory_iterator(temporary)) {
    EXPECT_FALSE(entry.path().filename().string().starts_with("rasterfeed")) << entry.path() << " was left behind";
  }
  fs::remove_all(folder);
}

std::vector<pid_t> Sandbox::processes(std::string_view name) const {
  // Orphans lose their parent, but keep the cache variable that only this test's processes have.
  const std::string mark = "RASTERFEED_CACHE=" + cache.string() + '\0';
  std::vector<pid_t> found;
  for (const auto& entry : fs::directory_iterator("/proc")) {
    const auto id = static_cast<pid_t>(std::atoi(entry.path().filename().c_str()));
    if (id <= 0 || id == ::getpid()) continue;
    const std::string command = text_of(entry.path() / "cmdline");
    if (!fs::path(command.substr(0, command.find('\0'))).filename().string().starts_with(name)) continue;
    if (text_of(entry.path() / "environ").find(mark) != std::string::npos) found.push_back(id);
  }
  return found;
}

void Sandbox::signal_all(std::string_view name, int signal) const {
  std::vector<pid_t> found;
  ASSERT_TRUE(eventually([&] { return !(found = processes(name)).empty(); })) << "there is no " << name;
  for (const pid_t id : found) ::kill(id, signal);
}

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

::testing::AssertionResult contains(std::string_view text, std::string_view part) {
  if (text.find(part) != std::string_view::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "'" << part << "' is not in: " << text;
}

::testing::AssertionResult refuses(const std::function<void()>& action, std::string_view part, ErrorKind kind) {
  try {
    action();
  } catch (const Error& error) {
    const std::string_view line = error.what();
    if (error.kind() != kind) return ::testing::AssertionFailure() << "an error of another kind: " << line;
    if (line.find('\n') != std::string_view::npos) return ::testing::AssertionFailure() << "several lines: " << line;
    return contains(line, part);
  }
  return ::testing::AssertionFailure() << "no error, and so none with '" << part << "'";
}

std::string text_of(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream(file, std::ios::binary).rdbuf();
  return text.str();
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  const std::size_t at = text.find(from);
  if (at == std::string::npos) throw std::logic_error("there is no " + std::string(from) + " to replace");
  return text.replace(at, from.size(), to);
}

void replace_in_file(const fs::path& file, std::string_view from, std::string_view to) {
  write_file(file, replaced(text_of(file), from, to));
}

}  // namespace rasterfeed::test
