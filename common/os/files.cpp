#include "common/os/files.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "common/base/fail.h"
#include "common/base/shortage.h"
#include "common/os/archive.h"

namespace rasterfeed {
namespace {

std::size_t size_of(const Descriptor& file) {
  struct stat status {};
  ::fstat(file.get(), &status);
  return static_cast<std::size_t>(status.st_size);
}

/// Running out of descriptors is the host's fault and not the path's, so it must not be reported as an input error.
void fail_if_out_of_descriptors(const fs::path& path, int cause) {
  if (cause != EMFILE && cause != ENFILE) return;
  fail_system("{}: cannot open it ({}); {}", path.string(), errno_text(cause), descriptor_advice(cause));
}

}  // namespace

Descriptor open_for_reading(const fs::path& path) {
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (const int cause = errno; !file) {
    fail_if_out_of_descriptors(path, cause);
    if (cause == ENOENT || cause == ENOTDIR) refuse_if_archived(path);
    fail_input("{}: cannot open it ({}); check the path and its permissions", path.string(), errno_text(cause));
  }
  struct stat status {};
  if (::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    fail_input("{}: this is not a regular file; check the path", path.string());
  }
  return file;
}

std::string read_file(const fs::path& path, std::size_t max_bytes) {
  const Descriptor file = open_for_reading(path);
  const std::size_t size = size_of(file);
  if (size > max_bytes) {
    fail_input("{}: it has {} bytes, and the limit is {}; check that it is the right file", path.string(), size,
               max_bytes);
  }
  std::string bytes;
  try {
    bytes.resize(size);
  } catch (const std::bad_alloc&) {
    fail_system("{}: there is no memory for its {} bytes; check that it is the right file", path.string(), size);
  }
  std::size_t done = 0;
  while (done < size) {
    const ssize_t got = ::read(file.get(), bytes.data() + done, size - done);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) fail_system("{}: cannot read it ({})", path.string(), errno_text());
    if (got > 0) done += static_cast<std::size_t>(got);
  }
  bytes.resize(done);
  return bytes;
}

void write_file(const fs::path& path, std::string_view bytes) { OutputFile(path).append(bytes.data(), bytes.size()); }

bool path_exists(const fs::path& path) { return ::access(path.c_str(), F_OK) == 0; }

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

void make_folders(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail_input("{}: cannot make this folder ({}); choose a writable place", path.string(), error.message());
}

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::end(entry); entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  fail_if_out_of_descriptors(folder, error.value());
  // Any other failure must not pass for an empty folder.
  constexpr std::array expected = {0, ENOENT, ENOTDIR, EACCES, ELOOP, ENAMETOOLONG, ESTALE};
  if (std::ranges::count(expected, error.value()) == 0) {
    fail_system("{}: cannot list it ({})", folder.string(), error.message());
  }
  std::ranges::sort(names);
  return names;
}

fs::path resolved(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return error ? path : real;
}

bool is_pattern(const fs::path& path) {
  for (fs::path rest = path; rest.has_relative_path() && !path_exists(rest); rest = rest.parent_path()) {
    if (rest.filename().string().find_first_of("*?[") != std::string::npos) return true;
  }
  return false;
}

std::vector<fs::path> expand_pattern(const fs::path& pattern) {
  if (!is_pattern(pattern)) return {pattern};
  std::vector<fs::path> matches;
  for (const fs::path& folder : expand_pattern(pattern.parent_path())) {
    for (const std::string& name : names_in(folder.empty() ? "." : folder)) {
      if (::fnmatch(pattern.filename().c_str(), name.c_str(), FNM_PERIOD) == 0) matches.push_back(folder / name);
    }
  }
  return matches;
}

OutputFile::OutputFile(fs::path path)
    : path_(std::move(path)), file_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
  if (const int cause = errno; !file_) {
    fail_if_out_of_descriptors(path_, cause);
    fail_input("{}: cannot create it ({}); choose a writable place", path_.string(), errno_text(cause));
  }
}

void OutputFile::append(const void* data, std::size_t bytes) {
  const auto* next = static_cast<const char*>(data);
  while (bytes > 0) {
    const ssize_t written = ::write(file_.get(), next, bytes);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0)
      fail_system("{}: cannot write it ({}); free space or write elsewhere", path_.string(), errno_text());
    next += written;
    bytes -= static_cast<std::size_t>(written);
  }
}

void OutputFile::truncate(std::uint64_t bytes) {
  const auto size = static_cast<off_t>(bytes);
  if (::ftruncate(file_.get(), size) != 0 || ::lseek(file_.get(), size, SEEK_SET) < 0)
    fail_system("{}: cannot shorten it ({}); write elsewhere", path_.string(), errno_text());
}

void OutputFile::sync(const std::function<void()>& on_progress) {
  constexpr off_t part_bytes = 1 << 26;
  constexpr unsigned write_and_wait = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
  const auto size = static_cast<off_t>(size_of(file_));
  for (off_t done = 0; done + part_bytes < size; done += part_bytes) {
    // The kernel reports a failed write only once, so it cannot be left for fdatasync.
    if (::sync_file_range(file_.get(), done, part_bytes, write_and_wait) != 0 && errno != ENOSYS && errno != EINVAL) {
      fail_system("{}: cannot write it ({}); free space or write elsewhere", path_.string(), errno_text());
    }
    if (on_progress) on_progress();
  }
  if (on_progress) on_progress();
  if (::fdatasync(file_.get()) != 0 && errno != EINVAL) {
    fail_system("{}: cannot write it ({}); free space or write elsewhere", path_.string(), errno_text());
  }
}

MappedFile::MappedFile(const fs::path& path) {
  const Descriptor file = open_for_reading(path);
  const std::size_t size = size_of(file);
  if (size == 0) return;
  const void* data = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file.get(), 0);
  if (const int cause = errno; data == MAP_FAILED) {
    fail_system("{}: cannot map it ({}); {}", path.string(), errno_text(cause), memory_advice(size));
  }
  bytes_ = {static_cast<const std::byte*>(data), size};
}

bool MappedFile::replace_with(const fs::path& path) const {
  const Descriptor file = open_for_reading(path);
  return size_of(file) == bytes_.size() && ::mmap(const_cast<std::byte*>(bytes_.data()), bytes_.size(), PROT_READ,
                                                  MAP_SHARED | MAP_FIXED, file.get(), 0) != MAP_FAILED;
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) ::munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

}  // namespace rasterfeed
