#pragma once

#include "producer/sources/prepared/manifest.h"
#include "producer/sources/remote/mirror.h"

/// Prepared datasets in buckets. They have the same files as on a disk.
namespace rasterfeed {

/// Fetches the files that the request needs into the cache, and opens them there.
PrepareReply open_remote_prepared(const ImportJob& job, Mirror& mirror);

/// Writes a prepared dataset to the URL in the request's `out`. The dataset is first made in a folder of the cache,
/// where it stays until it is pruned, so that a later run imports and uploads only what is new. Nothing in a bucket is
/// deleted.
class Upload {
 public:
  /// Throws if the URL names other files than a prepared dataset's.
  explicit Upload(const PrepareRequest& request);

  /// Where the dataset is to be made.
  const fs::path& folder() const { return folder_; }

  /// Throws if the bucket has the dataset of another source. Call it before the import.
  void require_room(const ImportJob& job) const;

  /// Uploads the files that the bucket lacks, and then the manifest.
  void finish();

 private:
  std::optional<Manifest> earlier_manifest(const std::vector<RemoteObject>& objects);

  const PrepareRequest& request_;
  Downloads downloads_;
  std::optional<Manifest> earlier_;
  fs::path cached_;  ///< The cache's folder for this URL, which those who read the dataset use too.
  fs::path folder_;
};

}  // namespace rasterfeed
