#pragma once

#include <atomic>
#include <span>

#include "producer/sources/cache/source_files.h"
#include "producer/sources/python/python_pool.h"

namespace rasterfeed {

/// One file in a bucket.
struct RemoteObject {
  std::string url;
  std::uint64_t bytes = 0;
  std::string version;  ///< It changes whenever the bytes do.
};

struct Download {
  RemoteObject object;
  fs::path file;
};

/// All buckets of one scheme, which Python reaches through fsspec in python/rasterfeed/importers/_transfer.py. Each
/// call tries again after a failure, until nothing has succeeded for the request's time-out. Any thread may call them.
class Buckets {
 public:
  static constexpr std::size_t most_calls_at_once = 4;

  /// One lasts as long as this process, so that a list of many URLs starts Python only once.
  static Buckets& of(const PrepareRequest& request, const std::string& url);

  /// The objects that a URL or a pattern names, and all below those, sorted.
  std::vector<RemoteObject> find(const std::string& url);
  /// Throws SourceChanged if an object is no longer the one that was found. `on_bytes` gets each further amount.
  void download(std::span<const Download> downloads, const std::function<void(std::uint64_t)>& on_bytes = {});
  /// The object appears whole, or not at all.
  void upload(const fs::path& file, const std::string& url);

 private:
  Buckets(const PrepareRequest& request, const std::string& url);

  std::string prefix_;
  std::atomic<bool> has_answered_ = false;
  PythonPool python_;
};

}  // namespace rasterfeed
