#pragma once

#include <mutex>
#include <string>

#include "common/os/descriptor.h"

namespace rasterfeed {

/// A JSON array with one event a line, to which any number of processes add. Each addition closes the array again, so
/// the file stays valid even if a process is killed.
class TraceFile {
 public:
  static constexpr off_t most_bytes = 256 << 20;

  explicit TraceFile(std::string path) : path_(std::move(path)) {}

  /// Thread-safe. After a write fails, it warns once and then does nothing.
  void add(std::string_view event);

 private:
  bool lock();
  void write_held();
  off_t end_of_events() const;

  std::string path_;
  std::mutex mutex_;
  Descriptor file_;
  std::string held_;  ///< Events that found the file locked.
  bool ended_ = false;
};

}  // namespace rasterfeed
