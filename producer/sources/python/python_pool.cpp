#include "producer/sources/python/python_pool.h"

#include <poll.h>
#include <sys/socket.h>

#include <cstdlib>
#include <optional>
#include <sstream>

#include "common/base/log.h"
#include "common/base/shortage.h"
#include "common/os/process.h"
#include "common/os/watchdog.h"
#include "producer/sources/cache/source_identity.h"
#include "producer/sources/store/progress.h"

// A request is a wire vector of strings. A message is a PythonMessage, and then a wire string.
namespace rasterfeed {
namespace {

constexpr const char* package = "rasterfeed_importers";
constexpr const char* fix = "name a Python of 3.9 or later in RASTERFEED_PYTHON";

std::pair<Descriptor, Descriptor> socket_pair() {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) fail_to_make("a socket");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

fs::path find_program(const std::string& name, const std::string& job) {
  const char* variable = std::getenv("PATH");
  const bool is_path = name.find('/') != std::string::npos;
  std::istringstream folders(is_path ? "." : variable != nullptr ? variable : "/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    fs::path program = fs::absolute(fs::path(folder) / name);
    if (::access(program.c_str(), X_OK) == 0) return program;
  }
  fail_system("Python {}, and {} is not found; install it, or {}", job, name, fix);
}

SpawnOptions options_with(const std::string& module, const Descriptor& socket) {
  // The working folder is taken off Python's path, so that no file there takes a module's place.
  const std::string code = fmt::format(
      "import sys; sys.path[:] = [sys.argv[1], *filter(None, sys.path)]; from {}.{} import serve; serve({})", package,
      module, parent_socket_fd);
  // With a fixed seed, sets of strings have the same order in every process, so a shard always gives the same bytes.
  return {.arguments = {"-B", "-c", code, helper_program(package).parent_path()},
          .environment = {"OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "PYTHONHASHSEED=0"},
          .parent_socket = socket.get()};
}

/// A Python process has died or was stopped, so another one may do better.
struct PythonLost {
  std::string how;
};

}  // namespace

class PythonProcess {
 public:
  PythonProcess(const std::string& python, const PythonPool::Program& program, std::chrono::seconds longest_silence,
                std::pair<Descriptor, Descriptor> ends = socket_pair())
      : job_(program.job),
        longest_silence_(longest_silence),
        socket_(std::move(ends.first)),
        process_(find_program(python, program.job), options_with(program.module, ends.second)) {}

  /// Whether the last answer was read to its end, so that the process can take another request.
  bool is_ready() const { return is_ready_; }

  std::string ask(const std::string& subject, const PythonPool::Request& request, const PythonPool::Take& take) {
    is_ready_ = false;
    send(wire::encode(request), subject);
    while (true) {
      const std::string head = receive(1 + sizeof(std::uint64_t), subject);
      std::string body = receive(wire::decode<std::uint64_t>(head.substr(1)), subject);
      const PythonMessage kind{head.front()};
      is_ready_ = kind == PythonMessage::done || kind == PythonMessage::refused;
      if (kind == PythonMessage::done) return body;
      if (kind == PythonMessage::refused) fail_input("{}", body);
      if (kind == PythonMessage::failed) fail_system("{}: {}", subject, body);
      if (kind == PythonMessage::changed) throw SourceChanged(body);
      if (kind == PythonMessage::warning) log::warn("{}: {}", one_line(subject), one_line(body));
      if (take) take(kind, std::move(body));
    }
  }

 private:
  void send(const std::string& bytes, const std::string& subject) {
    transfer(bytes.size(), POLLOUT, subject, [&](std::size_t done) {
      return ::send(socket_.get(), &bytes[done], bytes.size() - done, MSG_NOSIGNAL | MSG_DONTWAIT);
    });
  }

  std::string receive(std::size_t count, const std::string& subject) {
    std::string bytes(count, '\0');
    transfer(count, POLLIN, subject,
             [&](std::size_t done) { return ::recv(socket_.get(), &bytes[done], count - done, 0); });
    return bytes;
  }

  void transfer(std::size_t count, short event, const std::string& subject,
                const std::function<ssize_t(std::size_t done)>& step) {
    Watchdog silence(longest_silence_);
    Watchdog stop(longest_helper_stop);
    for (std::size_t done = 0; done < count;) {
      note_progress();
      if (!process_.is_stopped()) stop.reset();
      if (stop.expired()) throw PythonLost{"was stopped"};
      if (silence.expired()) {
        fail_system(
            "{}: the Python that {} (process {}) gave no answer for {} s; check the data's disk and "
            "RASTERFEED_PYTHON, or raise RASTERFEED_TIMEOUT",
            subject, job_, process_.id(), longest_silence_.count());
      }
      pollfd wait{.fd = socket_.get(), .events = event, .revents = 0};
      if (::poll(&wait, 1, 100) <= 0) continue;
      const ssize_t moved = step(done);
      if (moved == 0 || (moved < 0 && errno != EINTR && errno != EAGAIN)) throw PythonLost{process_.end(1000)};
      if (moved > 0) done += moved;
    }
  }

  std::string job_;
  std::chrono::seconds longest_silence_;
  bool is_ready_ = true;
  Descriptor socket_;
  Process process_;
};

/// Holds one of the pool's places while it lives, along with the process if one was started there.
struct PythonPool::Checkout {
  explicit Checkout(PythonPool& owner) : pool(owner) {
    std::unique_lock lock(pool.mutex_);
    pool.returned_.wait(lock, [this] { return !pool.idle_.empty(); });
    process = std::move(pool.idle_.back());
    pool.idle_.pop_back();
  }
  ~Checkout() {
    if (process && !process->is_ready()) process.reset();
    const std::lock_guard lock(pool.mutex_);
    pool.idle_.push_back(std::move(process));
    pool.returned_.notify_one();
  }

  PythonPool& pool;
  std::unique_ptr<PythonProcess> process;
};

PythonPool::PythonPool(const PrepareRequest& request, Program program)
    : python_(request.python),
      longest_silence_(request.longest_silence()),
      program_(std::move(program)),
      idle_(program_.most_processes) {}

PythonPool::~PythonPool() = default;

std::unique_ptr<PythonProcess> PythonPool::start(const std::string& subject) {
  std::unique_ptr<PythonProcess> process;
  starter_.run([&] { process = std::make_unique<PythonProcess>(python_, program_, longest_silence_); });
  const std::string answer = process->ask(subject, program_.first_request, {});
  const std::lock_guard lock(mutex_);
  if (program_.first_answer.value_or(answer) != answer) {
    fail_system("{}: the code that {} differs between two processes; try again, and do not edit it meanwhile", subject,
                program_.job);
  }
  program_.first_answer = answer;
  return process;
}

std::string PythonPool::first_answer(const std::string& subject) {
  if (!program_.first_answer) ask(subject, {});
  const std::lock_guard lock(mutex_);
  return program_.first_answer.value_or("");
}

std::string PythonPool::ask(const std::string& subject, const Request& request, const Take& take) {
  Checkout checkout(*this);
  std::size_t taken = 0;
  for (int tries = 1;; ++tries) {
    std::size_t given = 0;
    const auto take_if_new = [&](PythonMessage kind, std::string body) {
      const bool is_scenario = kind == PythonMessage::scenario || kind == PythonMessage::broken;
      if (is_scenario && ++given <= taken) return;
      taken = std::max(taken, given);
      if (take) take(kind, std::move(body));
    };
    try {
      if (!checkout.process) checkout.process = start(subject);
      return request.empty() ? "" : checkout.process->ask(subject, request, take_if_new);
    } catch (const PythonLost& lost) {
      const bool had_started = std::exchange(checkout.process, nullptr) != nullptr;
      if (tries == most_helper_tries && !had_started) {
        fail_system("{}, which {}, {}; {}", python_, program_.job, lost.how, fix);
      }
      if (tries == most_helper_tries) {
        fail_system(
            "{}: the Python that read it {}, and {} such have failed; check that there is enough memory, or move it "
            "away",
            subject, lost.how, tries);
      }
      // A process that cannot start will fail again at once, and that second error is the one to show.
      log::write(had_started ? log::Level::warning : log::Level::debug,
                 fmt::format("{}: the Python that read it {}; starting another", subject, lost.how));
    }
  }
}

}  // namespace rasterfeed
