#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "common/config/store_needs.h"
#include "common/store/shard_set.h"
#include "rasterfeed/dataset.h"

namespace rasterfeed {

/// The stored columns of one source by their names, for Python's `rasterfeed.tables`. This header is not installed.
/// One thread at a time may use it.
class RASTERFEED_API SourceColumns {
 public:
  /// For a source that has no open dataset. Only its scenes are opened.
  explicit SourceColumns(const Source& source);
  /// For one of a dataset's listed sources.
  SourceColumns(const Dataset& dataset, std::int64_t source);

  /// Opens these stores too, and builds those that are absent. `data_root` is where Lyft's map lies, if the source was
  /// opened without it.
  void add_stores(StoreNeeds needs, const std::filesystem::path& data_root, const std::function<void()>& while_waiting);

  const std::string& importer() const;
  const ShardSet& shards() const;
  /// A hash of the source's bytes, which is the same for every copy of them.
  std::uint64_t data_id() const;
  /// `store` is "scenes", "features" or "details". Returns nullopt if that store is not open, or has no such column.
  std::optional<std::uint64_t> rows(const std::string& store, const std::string& column, std::size_t row_bytes);
  /// The bytes are checked, and valid until the next call of this or of `add_stores`. The rows may span parts.
  std::span<const std::byte> read(const std::string& store, const std::string& column, std::size_t row_bytes,
                                  std::uint64_t begin, std::uint64_t end);

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace rasterfeed
