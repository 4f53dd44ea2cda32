#include "common/trace/trace.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <atomic>
#include <cerrno>
#include <memory>
#include <mutex>
#include <nlohmann/json.hpp>
#include <thread>

#include "common/base/fail.h"
#include "common/base/log.h"
#include "common/os/clock.h"
#include "common/os/ranks.h"
#include "common/os/resources.h"

#if defined(RASTERFEED_HAS_TOOLKIT) && __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#define RASTERFEED_NVTX(call) call
#else
#define RASTERFEED_NVTX(call)
#endif

namespace rasterfeed::trace {
namespace {

using Json = nlohmann::ordered_json;

/// The file's signature. It is compared byte for byte with what an earlier run wrote.
constexpr std::string_view opening = R"([{"ph":"M","name":"rasterfeed_trace","pid":0,"args":{"version":1}})";
constexpr std::string_view closing = "\n]";
constexpr std::size_t most_held_bytes = 1 << 20;
constexpr off_t most_file_bytes = 256 << 20;

std::string read_at(int file, off_t at, std::size_t bytes) {
  std::string text(bytes, '\0');
  text.resize(std::max<ssize_t>(::pread(file, text.data(), bytes, at), 0));
  return text;
}

bool write_at(int file, off_t at, std::string_view text) {
  return ::pwrite(file, text.data(), text.size(), at) == std::ssize(text);
}

/// A JSON array with one event a line, to which any number of processes add. Each addition closes the array again, so
/// the file stays valid even if a process is killed.
class TraceFile {
 public:
  explicit TraceFile(std::string path) : path_(std::move(path)) {}

  /// Thread-safe. After a write fails, it warns once and then does nothing.
  void add(std::string_view event) {
    const std::lock_guard guard(mutex_);
    if (ended_) return;
    if (held_.size() < most_held_bytes) held_.append("\n,").append(event);
    try {
      if (!lock()) return;
      write_held();
      ::flock(file_.get(), LOCK_UN);
    } catch (const Error& error) {
      log::warn("{}: the trace ends here: {}", path_, error.what());
      ended_ = true;
      file_.reset();
    }
  }

 private:
  bool lock() {
    if (!file_) {
      reserve_standard_streams();
      file_ = Descriptor(::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666));
    }
    if (!file_) fail_system("cannot open it ({}); change RASTERFEED_TRACE", errno_text());
    // The wait is short, because the lock's holder may have been stopped.
    for (int tries = 0; tries < 5; ++tries) {
      if (::flock(file_.get(), LOCK_EX | LOCK_NB) == 0) return true;
      if (errno != EWOULDBLOCK) fail_system("cannot lock it ({}); name a file on a local disk", errno_text());
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
    return false;
  }

  void write_held() {
    const off_t end = end_of_events();
    if (end > most_file_bytes) fail_system("it has reached {} MiB; delete it to start another", most_file_bytes >> 20);
    if (end == 0) held_.insert(0, opening);
    held_ += closing;
    const bool written = write_at(file_.get(), end, held_);
    held_.clear();
    if (!written) {
      if (::ftruncate(file_.get(), end) == 0 && end > 0) write_at(file_.get(), end, closing);
      fail_system("cannot write it; free some space");
    }
  }

  off_t end_of_events() const {
    struct stat status {};
    if (::fstat(file_.get(), &status) != 0 || !S_ISREG(status.st_mode))
      fail_input("it is no regular file; name another");
    if (status.st_size == 0) return 0;
    if (read_at(file_.get(), 0, opening.size()) != opening) fail_input("it holds something else; name another file");
    const off_t end = status.st_size - std::ssize(closing);
    if (read_at(file_.get(), end, closing.size()) == closing) return end;
    // A kill cut a write short, so the file's last line is removed.
    const off_t from = std::max<off_t>(status.st_size - (1 << 17), 0);
    const std::size_t line = read_at(file_.get(), from, status.st_size - from).rfind('\n');
    const off_t whole = line == std::string::npos ? 0 : from + static_cast<off_t>(line);
    if (::ftruncate(file_.get(), whole) != 0) fail_system("cannot repair it ({}); delete it", errno_text());
    return whole;
  }

  std::string path_;
  std::mutex mutex_;
  Descriptor file_;
  std::string held_;  ///< Events that found the file locked.
  bool ended_ = false;
};

double microseconds(std::uint64_t ns) { return static_cast<double>(ns) / 1000; }

const std::string& asked_path() {
  static const auto* const path = new std::string(own_variable("RASTERFEED_TRACE").value_or(""));
  return *path;
}

/// The file is never destroyed, because threads may trace during exit. A forked child makes its own, or it would share
/// its parent's locks.
TraceFile& own_file() {
  struct Owned {
    pid_t process;
    TraceFile file;
  };
  static std::atomic<Owned*> current = nullptr;
  Owned* known = current;
  if (known != nullptr && known->process == ::getpid()) return known->file;
  auto made = std::unique_ptr<Owned>(new Owned{::getpid(), TraceFile(asked_path())});
  if (!current.compare_exchange_strong(known, made.get())) return known->file;
  TraceFile& file = made.release()->file;
  const Json name = {{"name", one_line(program_invocation_short_name)}};
  file.add(Json{{"ph", "M"}, {"name", "process_name"}, {"pid", ::getpid()}, {"args", name}}.dump());
  return file;
}

void record(const char* phase, std::string_view name, std::uint64_t at_ns, const Json& details) {
  Json event = {{"ph", phase},
                {"name", one_line(name)},
                {"pid", ::getpid()},
                {"tid", ::syscall(SYS_gettid)},
                {"ts", microseconds(at_ns)}};
  event.update(details);
  own_file().add(event.dump());
}

}  // namespace

bool is_recorded() { return !asked_path().empty(); }

Span::Span(const char* name, std::uint64_t first_ticket, std::uint64_t samples)
    : name_(name), first_ticket_(first_ticket), samples_(samples), start_ns_(now_ns()) {
  RASTERFEED_NVTX(nvtxRangePushA(name));
}

Span::~Span() {
  RASTERFEED_NVTX(nvtxRangePop());
  if (!is_recorded()) return;
  Json details = {{"dur", microseconds(elapsed_ns())}};
  if (samples_ > 0) details["args"] = {{"first_ticket", first_ticket_}, {"samples", samples_}};
  record("X", name_, start_ns_, details);
}

std::uint64_t Span::elapsed_ns() const { return now_ns() - start_ns_; }

void mark(std::string_view text) {
  if (is_recorded()) record("i", text, now_ns(), {{"s", "g"}});
}

void count(const char* name, std::uint64_t value) {
  if (is_recorded()) record("C", name, now_ns(), {{"args", {{"value", value}}}});
}

}  // namespace rasterfeed::trace
