#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "common/os/descriptor.h"
#include "common/protocol/messages.h"

namespace boost::interprocess {
class mapped_region;
}

namespace rasterfeed {

/// A stream's POSIX shared memory: its slots, then its encoded spec, then a rollout's edits. It holds no lock and no
/// state, because the launcher's messages say who owns each slot. It has no name either, so no crash can leave it
/// behind.
class Ring {
 public:
  /// Returns null if /dev/shm or the job's memory lacks the room. All pages are reserved here, so that no later write
  /// can raise SIGBUS.
  static std::unique_ptr<Ring> create(RingShape shape, std::string_view spec);
  Ring(Descriptor memory, RingShape shape);
  ~Ring();

  int fd() const { return memory_.get(); }
  RingShape shape() const { return shape_; }
  std::span<std::byte> all_slots() const;
  std::span<std::byte> slot(std::size_t index) const {
    return all_slots().subspan(index * shape_.slot_bytes, shape_.slot_bytes);
  }
  std::string_view spec() const;

  /// Edits are copied in and out, and not mapped. So their area can grow, a full /dev/shm is an error and not a SIGBUS,
  /// and a reader's copy stays as it was checked.
  void write_edits(std::string_view edits) const;
  void read_edits(std::size_t at, std::span<char> edits) const;

 private:
  std::size_t edits_start() const;

  Descriptor memory_;
  RingShape shape_;
  std::unique_ptr<boost::interprocess::mapped_region> region_;
};

bool is_valid(RingShape shape);

/// The bytes free in /dev/shm, or SIZE_MAX if it has no limit.
std::size_t free_shared_memory();

}  // namespace rasterfeed
