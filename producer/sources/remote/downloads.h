#pragma once

#include <list>

#include "producer/sources/cache/cache_folder.h"
#include "producer/sources/remote/bucket.h"

namespace rasterfeed {

/// The files of buckets that stay in the cache, because they are read whole or again and again. Each appears by one
/// rename. Processes that share the cache share the work, and a stopped one loses only the files that were on their
/// way.
class Downloads {
 public:
  /// How `fetch` treats the files of one kind.
  struct Rule {
    std::function<bool(const Download&)> is_there;
    std::function<void(const fs::path& downloaded, const Download&)> publish;
  };

  Downloads(const PrepareRequest& request, const std::string& url);

  Buckets& buckets() { return buckets_; }

  /// The cache's folder for whatever `key` stands for. It is leased while this object lives.
  fs::path folder_for(const std::string& url, const std::string& key);

  /// Downloads the files that are not there, with a progress bar. They lie in `folder`, at any depth.
  void fetch(const fs::path& folder, const std::vector<Download>& wanted, const Rule& rule);

  /// A copy of the file or folder that the URL names, whose objects are these. It has the same last name.
  fs::path copy_of(const std::string& url, const std::vector<RemoteObject>& objects);

 private:
  ImportJob job_for(const std::string& url) const;

  const PrepareRequest& request_;
  Buckets& buckets_;
  std::list<CacheFolder> leased_;
};

}  // namespace rasterfeed
