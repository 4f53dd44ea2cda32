#include "common/ipc/ring.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <boost/interprocess/mapped_region.hpp>
#include <boost/interprocess/shared_memory_object.hpp>
#include <filesystem>
#include <random>

#include "common/base/fail.h"
#include "common/base/shortage.h"

namespace rasterfeed {
namespace {

namespace ipc = boost::interprocess;

constexpr std::string_view name_prefix = "rasterfeed-ring-";

/// Lets Boost map shared memory that is known only by its descriptor.
struct Mappable {
  int fd;
  ipc::mapping_handle_t get_mapping_handle() const { return ipc::ipcdetail::mapping_handle_from_file_handle(fd); }
};

/// A ring has a name for a moment, which stays behind if its process is killed just then. Removing the name of a live
/// process's ring does no harm, since that process has the descriptor.
void remove_left_names() {
  std::error_code ignored;
  for (std::filesystem::directory_iterator entry("/dev/shm", ignored), end; entry != end; entry.increment(ignored)) {
    if (entry->path().filename().string().starts_with(name_prefix) && entry->file_size(ignored) == 0) {
      ::unlink(entry->path().c_str());
    }
  }
}

Descriptor nameless_shared_memory() try {
  remove_left_names();
  std::random_device random;
  const std::string name = fmt::format("{}{:08x}{:08x}", name_prefix, random(), random());
  const ipc::shared_memory_object memory(ipc::create_only, name.c_str(), ipc::read_write, ipc::permissions(0600));
  ipc::shared_memory_object::remove(name.c_str());
  Descriptor copy(::fcntl(memory.get_mapping_handle().handle, F_DUPFD_CLOEXEC, 0));
  if (!copy) fail_to_make("shared memory");
  return copy;
} catch (const ipc::interprocess_exception& error) {
  const int code = error.get_native_error();
  if (code == EMFILE || code == ENFILE || code == ENOMEM) fail_to_make("shared memory", code);
  if (code == ENOSPC)
    fail_system("/dev/shm has no room for another file; delete some, or mount it with more nr_inodes");
  fail_system("/dev/shm: cannot make shared memory ({}); mount a writable tmpfs there", error.what());
}

}  // namespace

bool is_valid(RingShape shape) {
  return shape.slots > 0 && shape.slots <= 4096 && shape.slot_bytes > 0 && shape.slot_bytes <= (1U << 30) &&
         shape.slot_bytes % 4096 == 0;
}

std::unique_ptr<Ring> Ring::create(RingShape shape, std::string_view spec) {
  Descriptor memory = nameless_shared_memory();
  const auto slot_bytes = static_cast<off_t>(shape.slots * shape.slot_bytes);
  const std::string counted_spec = wire::encode(std::uint64_t{spec.size()}).append(spec);
  const off_t total = slot_bytes + static_cast<off_t>(counted_spec.size());
  // Allocate in steps: a signal undoes a whole call, so under a profiler's signals one long call might never finish.
  constexpr off_t step = 4 << 20;
  for (off_t at = 0; at < total;) {
    const int error = ::posix_fallocate(memory.get(), at, std::min(step, total - at));
    if (error == ENOSPC || error == ENOMEM) return nullptr;
    if (error == EFBIG) fail_system("the ring of {} KiB is larger than a file may be; raise `ulimit -f`", total >> 10);
    if (error != 0 && error != EINTR) fail_system("/dev/shm: cannot reserve {} bytes ({})", total, errno_text(error));
    if (error == 0) at += step;
  }
  auto ring = std::make_unique<Ring>(std::move(memory), shape);
  counted_spec.copy(static_cast<char*>(ring->region_->get_address()) + slot_bytes, counted_spec.size());
  return ring;
}

Ring::Ring(Descriptor memory, RingShape shape) : memory_(std::move(memory)), shape_(shape) {
  try {
    region_ = std::make_unique<ipc::mapped_region>(Mappable{fd()}, ipc::read_write);
  } catch (const ipc::interprocess_exception& error) {
    fail_system("cannot map the ring ({}); {}", error.what(), memory_advice(shape.slots * shape.slot_bytes));
  }
  if (!is_valid(shape) || region_->get_size() < shape.slots * shape.slot_bytes) {
    fail_system("the ring is smaller than its stated shape");
  }
  ::madvise(region_->get_address(), region_->get_size(), MADV_DONTFORK);
}

Ring::~Ring() = default;

std::span<std::byte> Ring::all_slots() const {
  return {static_cast<std::byte*>(region_->get_address()), shape_.slots * shape_.slot_bytes};
}

std::string_view Ring::spec() const {
  const std::string_view all(static_cast<const char*>(region_->get_address()), region_->get_size());
  const auto size = wire::decode<std::uint64_t>(all.substr(all_slots().size(), sizeof(std::uint64_t)));
  return all.substr(all_slots().size() + sizeof size, size);
}

std::size_t Ring::edits_start() const { return all_slots().size() + sizeof(std::uint64_t) + spec().size(); }

void Ring::write_edits(std::string_view edits) const {
  for (std::size_t done = 0; done < edits.size();) {
    const auto at = static_cast<off_t>(edits_start() + done);
    const ssize_t written = ::pwrite(fd(), edits.data() + done, edits.size() - done, at);
    if (written < 0 && errno != EINTR) {
      fail_system("/dev/shm: cannot write {} KiB of edits ({}); enlarge it, or draw fewer samples at a time",
                  edits.size() >> 10, errno_text());
    }
    done += std::max<ssize_t>(written, 0);
  }
}

void Ring::read_edits(std::size_t at, std::span<char> edits) const {
  if (::pread(fd(), edits.data(), edits.size(), static_cast<off_t>(edits_start() + at)) != std::ssize(edits)) {
    fail(ErrorKind::internal, "a sample's edits lie outside its ring");
  }
}

std::size_t free_shared_memory() {
  struct statvfs status {};
  return ::statvfs("/dev/shm", &status) == 0 && status.f_blocks > 0 ? status.f_bavail * status.f_frsize : SIZE_MAX;
}

}  // namespace rasterfeed
