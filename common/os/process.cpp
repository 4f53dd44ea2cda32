#include "common/os/process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>

#include "common/base/fail.h"
#include "common/base/shortage.h"

namespace rasterfeed {
namespace {

namespace fs = std::filesystem;

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(const std::vector<std::string>& changes) {
  std::vector<std::string> all = changes;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "=") + 1);
    if (std::ranges::none_of(changes, [name](const auto& change) { return change.starts_with(name); })) {
      all.emplace_back(*entry);
    }
  }
  return all;
}

void close_all_from(posix_spawn_file_actions_t& actions, int first) {
#if __GLIBC_PREREQ(2, 34)
  posix_spawn_file_actions_addclosefrom_np(&actions, first);
#else
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator("/proc/self/fd", ignored)) {
    if (const int fd = std::stoi(entry.path().filename()); fd >= first) posix_spawn_file_actions_addclose(&actions, fd);
  }
#endif
}

[[noreturn]] void fail_to_start(const fs::path& program, int error) {
  std::string advice;
  if (error == EAGAIN) advice = "; " + thread_advice();
  if (error == EMFILE || error == ENFILE || error == ENOMEM) advice = "; " + descriptor_advice(error);
  fail_system("{}: cannot start it ({}){}", program.string(), errno_text(error), advice);
}

fs::path find_own_file() {
  Dl_info info{};
  link_map* module = nullptr;
  ::dladdr1(reinterpret_cast<void*>(&find_own_file), &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP);
  const bool in_library = module != nullptr && module->l_name[0] != '\0';
  std::error_code ignored;
  return fs::canonical(in_library ? module->l_name : "/proc/self/exe", ignored);
}

// Resolved at load time: a library's path may be relative to a working folder that changes later.
const fs::path own_file = find_own_file();

}  // namespace

Process::Process(const fs::path& program, const SpawnOptions& options) {
  // The copies have numbers above the child's, so that no dup2 overwrites another's source.
  const auto copy_of = [&program](int fd) {
    Descriptor copy(fd >= 0 ? ::fcntl(fd, F_DUPFD_CLOEXEC, parent_socket_fd + 1) : -1);
    if (fd >= 0 && !copy) fail_to_start(program, EMFILE);
    return copy;
  };
  const Descriptor socket = copy_of(options.parent_socket);
  const Descriptor errors = copy_of(options.error_output);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  // A child with no standard error would give that number to the first file that it opens, and print into that.
  const bool inherits_errors = ::fcntl(STDERR_FILENO, F_GETFD) == 0;
  if (!errors && !inherits_errors) posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  if (errors) posix_spawn_file_actions_adddup2(&actions, errors.get(), STDERR_FILENO);
  if (socket) posix_spawn_file_actions_adddup2(&actions, socket.get(), parent_socket_fd);
  close_all_from(actions, socket ? parent_socket_fd + 1 : parent_socket_fd);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::vector<std::string> arguments = options.arguments;
  arguments.insert(arguments.begin(), program.string());
  std::vector<std::string> environment = environment_with(options.environment);
  const int error = ::posix_spawn(&id_, program.c_str(), &actions, &attributes, pointers_to(arguments).data(),
                                  pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail_to_start(program, error);
}

bool Process::is_stopped() const {
  siginfo_t info{};
  return !exit_ && ::waitid(P_PID, id_, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 && info.si_pid == id_;
}

void Process::send_signal(int signal) const {
  if (!is_reaped()) ::kill(id_, signal);
}

bool Process::has_ended() {
  if (is_reaped()) return true;
  int status = 0;
  const pid_t result = ::waitpid(id_, &status, WNOHANG);
  if (result < 0) {
    exit_ = {ProcessExit::Kind::unknown};
  } else if (result == id_ && WIFSIGNALED(status)) {
    exit_ = {ProcessExit::Kind::signalled, WTERMSIG(status)};
  } else if (result == id_ && WIFEXITED(status)) {
    exit_ = {ProcessExit::Kind::exited, WEXITSTATUS(status)};
  }
  return is_reaped();
}

bool Process::ends_within(int timeout_ms) {
  for (int waited = 0; !has_ended() && waited < timeout_ms; ++waited) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return is_reaped();
}

std::string Process::end(int grace_ms, int kill_ms) {
  if (!exit_ && !ends_within(grace_ms)) {
    send_signal(SIGKILL);
    if (!ends_within(kill_ms)) exit_ = {ProcessExit::Kind::stuck};
  }
  return exit_->text();
}

std::string ProcessExit::text() const {
  if (kind == Kind::exited) return fmt::format("exited with status {}", code);
  if (kind == Kind::signalled) return fmt::format("was killed by signal {} ({})", code, ::strsignal(code));
  return kind == Kind::stuck ? "is stuck in the kernel, and SIGKILL does not end it" : "ended";
}

fs::path helper_program(const std::string& name) {
  const fs::path folder = own_file.parent_path();
  for (const fs::path& candidate : {folder / name, folder.parent_path() / "libexec/rasterfeed" / name}) {
    if (::access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  fail_system("{} is missing from {}; build or install rasterfeed again", name,
              (folder.parent_path() / "libexec/rasterfeed").string());
}

Descriptor watch_process(pid_t id) {
  constexpr long pidfd_open = 434;  // The same on x86-64 and Arm. RHEL 8's headers have no name for it.
  return Descriptor(static_cast<int>(::syscall(pidfd_open, id, 0)));
}

}  // namespace rasterfeed
