#include "common/trace/trace_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <thread>

#include "common/base/fail.h"
#include "common/base/log.h"
#include "common/os/resources.h"

namespace rasterfeed {
namespace {

/// The file's signature. It is compared byte for byte with what an earlier run wrote.
constexpr std::string_view opening = R"([{"ph":"M","name":"rasterfeed_trace","pid":0,"args":{"version":1}})";
constexpr std::string_view closing = "\n]";
constexpr std::size_t most_held_bytes = 1 << 20;

std::string read_at(int file, off_t at, std::size_t bytes) {
  std::string text(bytes, '\0');
  text.resize(std::max<ssize_t>(::pread(file, text.data(), bytes, at), 0));
  return text;
}

bool write_at(int file, off_t at, std::string_view text) {
  return ::pwrite(file, text.data(), text.size(), at) == std::ssize(text);
}

}  // namespace

void TraceFile::add(std::string_view event) {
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

bool TraceFile::lock() {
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

void TraceFile::write_held() {
  const off_t end = end_of_events();
  if (end > most_bytes) fail_system("it has reached {} MiB; delete it to start another", most_bytes >> 20);
  if (end == 0) held_.insert(0, opening);
  held_ += closing;
  const bool written = write_at(file_.get(), end, held_);
  held_.clear();
  if (!written) {
    if (::ftruncate(file_.get(), end) == 0 && end > 0) write_at(file_.get(), end, closing);
    fail_system("cannot write it; free some space");
  }
}

off_t TraceFile::end_of_events() const {
  struct stat status {};
  if (::fstat(file_.get(), &status) != 0 || !S_ISREG(status.st_mode)) fail_input("it is no regular file; name another");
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

}  // namespace rasterfeed
