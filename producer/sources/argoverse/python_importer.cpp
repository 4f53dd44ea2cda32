#include "producer/sources/argoverse/python_importer.h"

#include <poll.h>
#include <sys/socket.h>

#include <cstdlib>
#include <sstream>

#include "common/base/log.h"
#include "common/base/shortage.h"
#include "common/os/process.h"
#include "common/os/watchdog.h"
#include "common/store/prepare_request.h"
#include "producer/sources/store/progress.h"

// A request is a path, as a wire string, and a byte that says whether the import is lossless. An answer is an Outcome,
// then a wire string: a scenario or a message.
namespace rasterfeed {
namespace {

enum class Outcome : char { done, broken, failed };

constexpr std::size_t most_processes = 32;  // Each takes about 100 MB.
constexpr const char* package = "rasterfeed_importers";
constexpr const char* fix = "name a Python of 3.9 or later with pyarrow and NumPy in RASTERFEED_PYTHON";

std::pair<Descriptor, Descriptor> socket_pair() {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) fail_to_make("a socket");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

fs::path find_program(const std::string& name) {
  const char* variable = std::getenv("PATH");
  const bool is_path = name.find('/') != std::string::npos;
  std::istringstream folders(is_path ? "." : variable != nullptr ? variable : "/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    fs::path program = fs::absolute(fs::path(folder) / name);
    if (::access(program.c_str(), X_OK) == 0) return program;
  }
  fail_system("Argoverse 2 is imported with Python, and {} is not found; install it, or {}", name, fix);
}

SpawnOptions options_with(const Descriptor& socket) {
  // The working folder is taken off Python's path, so that no file there takes a module's place.
  const std::string code = fmt::format(
      "import sys; sys.path[:] = [sys.argv[1], *filter(None, sys.path)]; from {}._argoverse import serve; serve({})",
      package, parent_socket_fd);
  return {.arguments = {"-B", "-c", code, helper_program(package).parent_path()},
          .environment = {"OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1"},
          .parent_socket = socket.get()};
}

/// A Python process has died or was stopped, so another one may do better.
struct PythonLost {
  std::string how;
  bool had_started;
};

}  // namespace

/// One Python process.
class PythonImporter {
 public:
  PythonImporter(const std::string& python, std::chrono::seconds longest_silence,
                 std::pair<Descriptor, Descriptor> ends = socket_pair())
      : longest_silence_(longest_silence),
        socket_(std::move(ends.first)),
        process_(find_program(python), options_with(ends.second)) {
    ends.second.reset();
    receive_answer(python);
    has_started_ = true;
  }

  Scenario read(const fs::path& folder, bool lossless) {
    const std::string request = wire::encode(folder.string()) + wire::encode(lossless);
    // If the process has gone, the wait for its answer notices.
    ::send(socket_.get(), request.data(), request.size(), MSG_NOSIGNAL);
    return wire::decode<Scenario>(receive_answer(folder));
  }

 private:
  /// `subject` starts the message of a time-out.
  std::string receive_answer(const std::string& subject) {
    const std::string head = receive(1 + sizeof(std::uint64_t), subject);
    std::string body = receive(wire::decode<std::uint64_t>(head.substr(1)), subject);
    if (Outcome{head.front()} == Outcome::broken) fail_input("{}", body);
    if (Outcome{head.front()} == Outcome::failed) fail_system("{}", body);
    return body;
  }

  std::string receive(std::size_t count, const std::string& subject) {
    Watchdog silence(longest_silence_);
    Watchdog stop(longest_helper_stop);
    std::string bytes(count, '\0');
    for (std::size_t done = 0; done < count;) {
      note_progress();
      if (!process_.is_stopped()) stop.reset();
      if (stop.expired()) throw PythonLost{"was stopped", has_started_};
      if (silence.expired()) {
        fail_system(
            "{}: the Python that imports Argoverse 2 (process {}) gave no answer for {} s; check the data's "
            "disk and RASTERFEED_PYTHON, or raise RASTERFEED_TIMEOUT",
            subject, process_.id(), longest_silence_.count());
      }
      pollfd wait{.fd = socket_.get(), .events = POLLIN, .revents = 0};
      if (::poll(&wait, 1, 100) <= 0) continue;
      const ssize_t got = ::recv(socket_.get(), &bytes[done], count - done, 0);
      if (got == 0 || (got < 0 && errno != EINTR)) throw PythonLost{process_.end(1000), has_started_};
      if (got > 0) done += got;
    }
    return bytes;
  }

  std::chrono::seconds longest_silence_;
  bool has_started_ = false;
  Descriptor socket_;
  Process process_;
};

/// Holds one of the pool's places while it lives, along with the process if one was started there.
struct PythonImporters::Checkout {
  explicit Checkout(PythonImporters& importers) : pool(importers) {
    std::unique_lock lock(pool.mutex_);
    pool.returned_.wait(lock, [this] { return !pool.idle_.empty(); });
    importer = std::move(pool.idle_.back());
    pool.idle_.pop_back();
  }
  ~Checkout() {
    const std::lock_guard lock(pool.mutex_);
    pool.idle_.push_back(std::move(importer));
    pool.returned_.notify_one();
  }

  PythonImporters& pool;
  std::unique_ptr<PythonImporter> importer;
};

PythonImporters::PythonImporters(std::string python, std::chrono::seconds longest_silence)
    : python_(std::move(python)), longest_silence_(longest_silence), idle_(most_processes) {}

PythonImporters::~PythonImporters() = default;

Scenario PythonImporters::read(const fs::path& folder, bool lossless) {
  Checkout checkout(*this);
  for (int tries = 1;; ++tries) {
    try {
      if (!checkout.importer) checkout.importer = std::make_unique<PythonImporter>(python_, longest_silence_);
      return checkout.importer->read(folder, lossless);
    } catch (const PythonLost& lost) {
      checkout.importer.reset();
      if (tries == most_helper_tries && !lost.had_started) {
        fail_system("{}, which imports Argoverse 2, {}; {}", python_, lost.how, fix);
      }
      if (tries == most_helper_tries) {
        fail_system(
            "{}: the Python that read it {}, and {} such have failed; check that there is enough memory, or "
            "move this folder away",
            folder.string(), lost.how, tries);
      }
      // A process that cannot start will fail again at once, and that second error is the one to show.
      log::write(lost.had_started ? log::Level::warning : log::Level::debug,
                 fmt::format("{}: the Python that read it {}; starting another", folder.string(), lost.how));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::input) checkout.importer.reset();
      throw;
    }
  }
}

}  // namespace rasterfeed
