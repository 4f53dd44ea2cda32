#pragma once

#include <functional>

#include "common/store/lease.h"
#include "common/store/prepare_request.h"
#include "producer/sources/cache/source_files.h"
#include "producer/sources/store/column_writer.h"

namespace rasterfeed {

/// A request, together with the importer that has recognised its source.
struct ImportJob {
  const PrepareRequest& request;
  fs::path source;  ///< The request's, without links.
  std::string_view importer;
  int revision;
};

/// The cache's folder for one piece of data, which all its copies on all machines share. It holds that data's stores.
///
/// A store is built in a folder that only its builder uses, and appears by one rename. So it is there whole or not at
/// all, whoever is killed and however many build it at once. Nothing here deletes an intact store.
class CacheFolder {
 public:
  using Build = std::function<void(ColumnWriter&)>;

  /// The folder is named after the job's importer and `contents`, and is leased for as long as this object lives.
  CacheFolder(const ImportJob& job, const Hash128& contents);

  const fs::path& path() const { return folder_; }

  /// The store of that name, which is built if it does not open as a `Kind`. Throws StoreDamaged if the cache is
  /// deleted during the build.
  template <typename Kind>
  fs::path find_or_build(const std::string& name, const Build& build) const {
    return find_or_build(name, Kind::kind, build, [](const fs::path& store) { const Kind opened(store); });
  }

 private:
  using Open = void (*)(const fs::path&);

  fs::path find_or_build(const std::string& name, std::string_view kind, const Build& build, Open open) const;
  fs::path make_build_folder(std::string_view kind) const;
  void publish(const fs::path& built, const fs::path& store, Open open) const;

  ImportJob job_;
  fs::path folder_;
  Lease lease_;
};

}  // namespace rasterfeed
