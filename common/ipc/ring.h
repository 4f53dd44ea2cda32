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

/// A stream's POSIX shared memory: its slots, then its encoded spec. It holds no lock and no state, because the
/// launcher's messages say who owns each slot. It has no name either, so no crash can leave it behind.
class Ring {
 public:
  /// Nothing if /dev/shm or the job's memory lacks the room. All pages are reserved here, so that no later write can
  /// raise SIGBUS.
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

 private:
  Descriptor memory_;
  RingShape shape_;
  std::unique_ptr<boost::interprocess::mapped_region> region_;
};

bool is_valid(RingShape shape);

/// The bytes free in /dev/shm, or SIZE_MAX if it has no limit.
std::size_t free_shared_memory();

}  // namespace rasterfeed
