#pragma once

#include <sys/eventfd.h>

#include <mutex>
#include <vector>

#include "common/base/fail.h"
#include "common/os/descriptor.h"

namespace rasterfeed {

/// Hands items from any thread to one that sleeps in poll().
template <typename Item>
class Mailbox {
 public:
  Mailbox() : bell_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!bell_) fail_system("cannot make an eventfd ({}); raise `ulimit -n`", errno_text());
  }

  /// Readable while there may be items.
  int fd() const { return bell_.get(); }

  void post(Item item) {
    std::unique_lock lock(mutex_);
    items_.push_back(std::move(item));
    const bool first = items_.size() == 1;
    lock.unlock();
    if (first) ::eventfd_write(fd(), 1);
  }

  std::vector<Item> take() {
    eventfd_t ignored = 0;
    ::eventfd_read(fd(), &ignored);
    const std::lock_guard lock(mutex_);
    return std::exchange(items_, {});
  }

 private:
  Descriptor bell_;
  std::mutex mutex_;
  std::vector<Item> items_;
};

}  // namespace rasterfeed
