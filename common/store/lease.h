#pragma once

#include <map>
#include <vector>

#include "common/os/files.h"
#include "common/store/process_tag.h"

namespace rasterfeed {

/// An empty file in a folder of the cache, whose name tells every machine that this process uses the folder's stores.
/// It is a file and not a lock, because on a network disk a lock may be seen by one node only.
///
/// Where the cache cannot be written there is no file, and that is no error.
class Lease {
 public:
  explicit Lease(const fs::path& folder);
  Lease(const Lease&) = delete;
  ~Lease();

  /// Makes the file again, for a folder that was deleted and built anew.
  void renew() const;

 private:
  ProcessTag holder_ = ProcessTag::own();
  fs::path file_;
};

/// The files of the leases on a folder, by their holder. A holder that was killed leaves its files behind.
std::map<ProcessTag, std::vector<fs::path>> leases_on(const fs::path& folder);

}  // namespace rasterfeed
