#include "common/os/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/base/fail.h"
#include "common/os/archive.h"

namespace rasterfeed {
namespace {

std::size_t size_of(const Descriptor& file) {
  struct stat status {};
  ::fstat(file.get(), &status);
  return static_cast<std::size_t>(status.st_size);
}

}  // namespace

Descriptor open_for_reading(const fs::path& path) {
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (const int cause = errno; !file) {
    if (cause == EMFILE || cause == ENFILE) {
      fail_system("{}: cannot open it ({}); raise `ulimit -n`", path.string(), errno_text(cause));
    }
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

void make_folders(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail_input("{}: cannot make this folder ({}); choose a writable place", path.string(), error.message());
}

OutputFile::OutputFile(fs::path path)
    : path_(std::move(path)), file_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
  if (!file_) fail_input("{}: cannot create it ({}); choose a writable place", path_.string(), errno_text());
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

void OutputFile::sync() {
  if (::fdatasync(file_.get()) != 0 && errno != EINVAL) {
    fail_system("{}: cannot write it ({}); free space or write elsewhere", path_.string(), errno_text());
  }
}

MappedFile::MappedFile(const fs::path& path) {
  const Descriptor file = open_for_reading(path);
  const std::size_t size = size_of(file);
  if (size == 0) return;
  const void* data = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file.get(), 0);
  if (data == MAP_FAILED) fail_system("{}: cannot map it ({}); raise `ulimit -v`", path.string(), errno_text());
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
