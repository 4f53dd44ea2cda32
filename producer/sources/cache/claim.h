#pragma once

#include <future>
#include <thread>

#include "common/os/files.h"

namespace rasterfeed {

/// Keeps the processes that need the same result from all working on it at once. It only saves time: the work must be
/// right even if several do it, so nothing depends on a lock or on what a network disk promises.
///
/// A claim is a file that names its holder, who rewrites it for as long as its work advances. If the holder has ended
/// or stalls, a waiter takes over by creating the file with the next number. Only one waiter can succeed in that, and
/// the others then wait for it.
class Claim {
 public:
  /// Waits for the claim of that name in that folder. `work` completes "which is to ..." in messages. If the folder
  /// cannot be written, it returns at once and holds nothing.
  Claim(const fs::path& folder, const std::string& name, const std::string& work, int timeout_s);
  Claim(const Claim&) = delete;
  ~Claim();

 private:
  fs::path file(int number) const;
  /// Returns true once that file's holder has released it, and false if the holder has ended or stalled.
  bool wait_for_release(int number, const std::string& work, int timeout_s) const;
  void report_progress(const std::shared_future<void>& released) const;

  fs::path stem_;
  int number_ = 0;
  std::promise<void> released_;
  std::thread reporter_;
};

/// Makes a folder at the top of the cache, with the cache's own permissions, so that users who share a cache can share
/// what is in it. A failure is left for the first write to report.
void make_cache_folder(const fs::path& folder);

}  // namespace rasterfeed
