#pragma once

#include <sys/resource.h>
#include <sys/types.h>

namespace rasterfeed::test {

/// Lowers a soft limit of a process for as long as it lives.
class LoweredLimit {
 public:
  LoweredLimit(pid_t process, __rlimit_resource resource, rlim_t value) : process_(process), resource_(resource) {
    ::prlimit(process, resource, nullptr, &before_);
    const rlimit lowered{value, before_.rlim_max};
    ::prlimit(process, resource, &lowered, nullptr);
  }
  LoweredLimit(const LoweredLimit&) = delete;
  ~LoweredLimit() { ::prlimit(process_, resource_, &before_, nullptr); }

 private:
  pid_t process_;
  __rlimit_resource resource_;
  rlimit before_{};
};

}  // namespace rasterfeed::test
