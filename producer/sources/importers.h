#pragma once

#include "producer/sources/cache/cache_folder.h"

namespace rasterfeed {

/// One kind of dataset that rasterfeed reads. importers.cpp has the table of them.
struct Importer {
  /// The prefix of the importer's folders in the cache.
  std::string_view name;
  /// Raise this whenever the same data would give other stored bytes, also through code that importers share. Stores of
  /// the old revision are then not used, and stay for the programs that still use them. Prepared datasets open as they
  /// are.
  int revision;
  /// What the path of such a dataset names. It completes "name ..." in messages.
  std::string_view description;
  /// Whether the path holds this kind of data, judged by names and first bytes. It may be damaged or incomplete.
  bool (*recognises)(const fs::path& path);
  /// Finds the stores that the request needs in the cache, and builds those that are absent or damaged.
  PrepareReply (*open)(const ImportJob& job);
};

/// The first importer that recognises the path. Throws if there is none, and then names a dataset within the path if
/// there is one.
const Importer& recognise_source(const fs::path& path);

/// Opens the request's source with its importer. Any number of processes may do so at once, on any number of machines.
PrepareReply prepare_store(const PrepareRequest& request);

}  // namespace rasterfeed
