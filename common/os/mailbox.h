#pragma once

#include <poll.h>
#include <sys/eventfd.h>

#include <mutex>
#include <vector>

#include "common/base/shortage.h"
#include "common/os/descriptor.h"

namespace rasterfeed {

/// Hands items from any thread to one that sleeps in poll().
template <typename Item>
class Mailbox {
 public:
  Mailbox() : event_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!event_) fail_to_make("an eventfd");
  }

  /// Readable while there may be items.
  int fd() const { return event_.get(); }

  void post(Item item) {
    std::unique_lock lock(mutex_);
    items_.push_back(std::move(item));
    const bool first = items_.size() == 1;
    lock.unlock();
    if (first) ::eventfd_write(fd(), 1);
  }

  /// Sleeps until there may be items, or `timeout_ms` (-1: never) has passed.
  void wait(int timeout_ms) const {
    pollfd readable{.fd = fd(), .events = POLLIN, .revents = 0};
    ::poll(&readable, 1, timeout_ms);
  }

  std::vector<Item> take() {
    eventfd_t ignored = 0;
    ::eventfd_read(fd(), &ignored);
    const std::lock_guard lock(mutex_);
    return std::exchange(items_, {});
  }

 private:
  Descriptor event_;
  std::mutex mutex_;
  std::vector<Item> items_;
};

}  // namespace rasterfeed
