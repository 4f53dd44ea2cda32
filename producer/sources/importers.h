#pragma once

#include <functional>

#include "producer/sources/cache/cache_folder.h"

namespace rasterfeed {

/// One kind of dataset that rasterfeed reads. importers.cpp has the table of those in C++, and
/// python/importer_table.h gives those in Python.
struct Importer {
  /// The prefix of the importer's folders in the cache.
  std::string name;
  /// Raise this whenever the same data would give other stored bytes, also through code that importers share. Stores of
  /// the old revision are then not used, and stay for the programs that still use them. Prepared datasets open as they
  /// are.
  int revision;
  /// What the path of such a dataset names. It completes "name ..." in messages.
  std::string description;
  /// Whether the path holds this kind of data, judged by names and first bytes. It may be damaged or incomplete.
  std::function<bool(const fs::path& path)> recognises;
  /// Finds the stores that the request needs in the cache, and builds those that are absent or damaged.
  std::function<PrepareReply(const ImportJob& job)> open;
  /// Whether it calls import_shards, so that a source in a bucket can come shard by shard. Any other is copied whole.
  bool has_shards = true;
};

/// The first importer that recognises the request's source on a disk. Throws if there is none, and then names a dataset
/// within the path if there is one.
Importer recognise_source(const PrepareRequest& request);

/// Opens the request's source with its importer. Any number of processes may do so at once, on any number of machines.
PrepareReply prepare_store(const PrepareRequest& request);

}  // namespace rasterfeed
