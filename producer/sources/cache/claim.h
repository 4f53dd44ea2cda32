#pragma once

#include <chrono>
#include <string>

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
  /// cannot be written, it returns at once and holds nothing. Unless it `waits`, it also returns if the claim is taken.
  Claim(const fs::path& folder, const std::string& name, const std::string& work, int timeout_s, bool waits = true);
  Claim(const Claim&) = delete;
  ~Claim();

  /// Whether another has the claim, and this one did not wait for it.
  bool is_taken() const { return is_taken_; }

 private:
  fs::path file(int number) const;
  bool is_given_up(int number) const;
  /// Returns true once that file's holder has released it, and false if the holder has ended or stalled.
  bool wait_for_release(int number, const std::string& work, int timeout_s) const;

  fs::path stem_;
  int number_ = 0;
  bool is_taken_ = false;
  bool is_held_ = false;
};

/// How long a holder may show no progress before it counts as stalled.
std::chrono::seconds patience_with_claims(int timeout_s);

/// Whether the file is a claim whose holder has certainly ended.
bool is_ended_claim(const fs::path& file);

/// Makes a folder at the top of the cache, with the cache's own permissions, so that users who share a cache can share
/// what is in it. A failure is left for the first write to report.
void make_cache_folder(const fs::path& folder);

}  // namespace rasterfeed
