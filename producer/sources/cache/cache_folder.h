#pragma once

#include <atomic>
#include <functional>

#include "common/store/lease.h"
#include "common/store/pack.h"
#include "common/store/prepare_request.h"
#include "producer/sources/cache/source_files.h"
#include "producer/sources/store/column_writer.h"

namespace rasterfeed {

/// A request, together with the importer that has recognised its source.
struct ImportJob {
  /// The name of one of this importer's stores, in that version of the format.
  std::string store_name(int version, std::string_view name) const;

  const PrepareRequest& request;
  fs::path source;  ///< The request's, without links.
  std::string importer;
  int revision;
  /// Whatever else the stored bytes depend on, besides the shards and the revision.
  std::string variant = {};
  RemoteSource* remote = nullptr;
};

/// Whether `open` runs without finding damage. A lack of memory or descriptors is thrown.
bool opens(const std::function<void()>& open);

/// A folder that only this process uses, for files that are not yet whole. It is made when it is first needed.
class BuildFolder {
 public:
  /// `parent` is the cache, or the folder of a prepared dataset.
  BuildFolder(const ImportJob& job, const fs::path& parent);

  /// Calls `build` with the folder. Throws StoreDamaged if the folder is deleted meanwhile.
  void run(const std::function<void(const fs::path& folder)>& build);
  /// The same, with a path in the folder that no other call gets. What `build` leaves there is removed. Any thread may
  /// call this.
  void run_with_file(const std::function<void(const fs::path& file)>& build);

 private:
  void make() const;

  fs::path source_;
  bool is_in_cache_;
  RemovedAtEnd own_;
  std::atomic<std::uint64_t> files_ = 0;
};

/// The name of a prepared dataset's file that is not a part. It changes whenever the file's bytes do.
std::string name_of_pack(const ImportJob& job, ListedPack pack, std::string_view kind);

/// Gives a finished pack its name. A pack that has the name stays if it is the same and intact, and else is moved
/// aside.
void publish_pack(const fs::path& built, const fs::path& place);

/// The cache's folder for one piece of data, which all its copies on all machines share. It holds that data's stores.
///
/// A store is built in a folder that only its builder uses, and appears by one rename. So it is there whole or not at
/// all, whoever is killed and however many build it at once. Nothing here deletes an intact store.
class CacheFolder {
 public:
  using Build = std::function<void(ColumnWriter&)>;

  static fs::path path_for(const ImportJob& job, const Hash128& contents);

  /// The folder is named after the job's importer and `contents`, and is leased for as long as this object lives.
  CacheFolder(const ImportJob& job, const Hash128& contents);

  const fs::path& path() const { return folder_; }
  /// Makes the folder and the lease again, in case the cache has been deleted.
  void renew() const;

  /// The store of that name, which is built if it does not open as a `Kind`. Throws StoreDamaged if the cache is
  /// deleted during the build.
  template <typename Kind>
  fs::path find_or_build(const std::string& name, const Build& build) const {
    return find_or_build(name, Kind::kind, build, [](const fs::path& store) { const Kind opened(store); });
  }

 private:
  using Open = void (*)(const fs::path&);

  fs::path find_or_build(const std::string& name, std::string_view kind, const Build& build, Open open) const;
  void publish(const fs::path& built, const fs::path& store, Open open) const;

  ImportJob job_;
  fs::path folder_;
  Lease lease_;
};

}  // namespace rasterfeed
