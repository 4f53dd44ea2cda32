#include "producer/sources/formats/tfrecord.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <bit>
#include <boost/crc.hpp>
#include <cstring>
#include <optional>
#include <utility>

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
constexpr std::size_t lane_bytes = 2048;

/// What `lane_bytes` zeros make of a CRC's state. That is linear, so a table for each of the state's bytes gives it.
__attribute__((target("sse4.2"))) std::array<std::array<std::uint32_t, 256>, 4> tables_of_zeros() {
  std::array<std::array<std::uint32_t, 256>, 4> tables{};
  for (std::size_t bit = 0; bit < 32; ++bit) {
    std::uint64_t crc = 1ULL << bit;
    for (std::size_t i = 0; i < lane_bytes; i += 8) crc = __builtin_ia32_crc32di(crc, 0);
    for (std::size_t byte = 0; byte < 256; ++byte) tables[bit / 8][byte] ^= (byte >> bit % 8 & 1) != 0 ? crc : 0;
  }
  return tables;
}

__attribute__((target("sse4.2"))) std::uint32_t crc32c_by_instruction(std::string_view bytes) {
  static const auto zeros = tables_of_zeros();
  const auto after_lane = [](std::uint64_t crc) {
    return zeros[0][crc & 255] ^ zeros[1][crc >> 8 & 255] ^ zeros[2][crc >> 16 & 255] ^ zeros[3][crc >> 24 & 255];
  };
  std::uint64_t crc = 0xffffffff;
  // The instruction takes three cycles, and one can start in each. So three lanes of bytes run side by side.
  for (; bytes.size() >= 3 * lane_bytes; bytes.remove_prefix(3 * lane_bytes)) {
    std::uint64_t second = 0, third = 0;
    for (const char* at = bytes.data(); at < bytes.data() + lane_bytes; at += 8) {
      crc = __builtin_ia32_crc32di(crc, number_at<std::uint64_t>(at));
      second = __builtin_ia32_crc32di(second, number_at<std::uint64_t>(at + lane_bytes));
      third = __builtin_ia32_crc32di(third, number_at<std::uint64_t>(at + 2 * lane_bytes));
    }
    crc = after_lane(after_lane(crc) ^ second) ^ third;
  }
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    crc = __builtin_ia32_crc32di(crc, number_at<std::uint64_t>(bytes.data()));
  }
  for (const char byte : bytes) crc = __builtin_ia32_crc32qi(crc, byte);
  return ~static_cast<std::uint32_t>(crc);
}
#endif

/// Whether the bytes end with the checksum of the others.
bool ends_with_checksum(std::string_view bytes) {
  const auto stored = number_at<std::uint32_t>(&bytes[bytes.size() - checksum_bytes]);
  return std::rotr(crc32c(bytes.substr(0, bytes.size() - checksum_bytes)), 15) + 0xa282ead8U == stored;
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
    const std::string head = bytes_at(start, head_bytes);
    if (!ends_with_checksum(head)) {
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
    return ends_with_checksum(File(file).bytes_at(0, head_bytes));
  } catch (const Error&) {
    return false;
  }
}

std::string_view Record::verified() const {
  if (!fault_.empty()) fail_input("{}", fault_);
  const std::string_view bytes = framed().substr(head_bytes);
  if (!ends_with_checksum(bytes)) fail_input("its bytes fail their checksum");
  return bytes.substr(0, bytes.size() - checksum_bytes);
}

void read_records(const fs::path& file, const std::function<bool(Record)>& take) {
  std::optional<File> open;
  std::uint64_t start = 0;
  const auto next = [&]() -> Record {
    const std::uint64_t own_start = std::exchange(start, UINT64_MAX);
    try {
      if (!open) open.emplace(file);
      const std::uint64_t length = open->length_at(own_start);
      start = own_start + head_bytes + length + checksum_bytes;
      if (length > limits::scenario_bytes)
        fail_input("it has {} bytes, and the limit is {}", length, limits::scenario_bytes);
      return {open->bytes_at(own_start, start - own_start), ""};
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::input) throw;
      return {"", error.what()};
    }
  };
  while (take(next()) && open && start < open->size()) note_progress();
}

}  // namespace rasterfeed::tfrecord
