#include "producer/sources/formats/tfrecord.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <bit>
#include <boost/crc.hpp>
#include <cstring>

#include "common/base/fail.h"
#include "common/base/limits.h"
#include "producer/sources/store/progress.h"

namespace rasterfeed::tfrecord {
namespace {

constexpr std::size_t checksum_bytes = 4;
constexpr std::size_t head_bytes = 8 + checksum_bytes;

template <typename Number>
Number number_at(const char* bytes) {
  Number number = 0;
  std::memcpy(&number, bytes, sizeof number);
  return number;
}

#ifdef __x86_64__
__attribute__((target("sse4.2"))) std::uint32_t crc32c_by_instruction(std::string_view bytes) {
  std::uint64_t crc = 0xffffffff;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    crc = __builtin_ia32_crc32di(crc, number_at<std::uint64_t>(bytes.data()));
  }
  for (const char byte : bytes) crc = __builtin_ia32_crc32qi(crc, byte);
  return ~static_cast<std::uint32_t>(crc);
}
#endif

/// Takes the checksum off the end of `bytes`, and returns whether it matches.
bool take_checksum(std::string& bytes) {
  const auto stored = number_at<std::uint32_t>(&bytes[bytes.size() - checksum_bytes]);
  bytes.resize(bytes.size() - checksum_bytes);
  return std::rotr(crc32c(bytes), 15) + 0xa282ead8U == stored;
}

class File {
 public:
  explicit File(const fs::path& path) : path_(path), file_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (!file_ && (errno == ENOENT || errno == EACCES)) fail_input("cannot open it ({})", errno_text());
    struct stat status {};
    if (!file_ || ::fstat(file_.get(), &status) != 0)
      fail_system("{}: cannot open it ({})", path.string(), errno_text());
    if (!S_ISREG(status.st_mode)) fail_input("this is not a regular file");
    size_ = status.st_size;
  }

  std::uint64_t size() const { return size_; }

  std::string bytes_at(std::uint64_t start, std::size_t count) const {
    std::string bytes(count, '\0');
    for (std::size_t done = 0; done < count;) {
      const ssize_t got = ::pread(file_.get(), &bytes[done], count - done, static_cast<off_t>(start + done));
      if (got == 0) fail_input("the file is cut after {} bytes", size_);
      if (got < 0 && errno != EINTR) fail_system("{}: cannot read it ({})", path_.string(), errno_text());
      if (got > 0) done += got;
    }
    return bytes;
  }

  std::uint64_t length_at(std::uint64_t start) const {
    std::string head = bytes_at(start, head_bytes);
    if (!take_checksum(head)) {
      fail_input("its length fails its checksum, so the file's last {} bytes cannot be read", size_ - start);
    }
    const auto length = number_at<std::uint64_t>(head.data());
    if (length > size_) fail_input("the file is cut after {} bytes", size_);
    return length;
  }

 private:
  const fs::path& path_;
  Descriptor file_;
  std::uint64_t size_ = 0;
};

}  // namespace

std::uint32_t crc32c(std::string_view bytes) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("sse4.2")) return crc32c_by_instruction(bytes);
#endif
  return boost::crc<32, 0x1edc6f41, 0xffffffff, 0xffffffff, true, true>(bytes.data(), bytes.size());
}

bool recognise(const fs::path& file) {
  try {
    std::string head = File(file).bytes_at(0, head_bytes);
    return take_checksum(head);
  } catch (const Error&) {
    return false;
  }
}

std::vector<std::uint64_t> list(const fs::path& file) {
  std::vector<std::uint64_t> starts = {0};
  try {
    const File open(file);
    while (true) {
      const std::uint64_t next = starts.back() + framing_bytes + open.length_at(starts.back());
      if (next >= open.size()) break;
      starts.push_back(next);
      note_progress();
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::input) throw;
  }
  return starts;
}

std::string read(const fs::path& file, std::uint64_t start) {
  const File open(file);
  const std::uint64_t length = open.length_at(start);
  if (length > limits::scenario_bytes)
    fail_input("it has {} bytes, and the limit is {}", length, limits::scenario_bytes);
  std::string bytes = open.bytes_at(start + head_bytes, length + checksum_bytes);
  if (!take_checksum(bytes)) fail_input("its bytes fail their checksum");
  return bytes;
}

}  // namespace rasterfeed::tfrecord
