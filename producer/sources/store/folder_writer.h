#pragma once

#include "producer/sources/store/column_writer.h"

namespace rasterfeed {

/// Writes a file for each column into a new folder. The folder is not a store until finish() writes the manifest.
class FolderWriter final : public ColumnWriter {
 public:
  FolderWriter(fs::path folder, std::string_view kind, std::string source)
      : folder_(std::move(folder)), kind_(kind), source_(std::move(source)) {}

  /// If `is_durable`, it waits until the store is on the disk.
  void finish(bool is_durable = true);

  /// Each column's bytes so far.
  using Sizes = std::map<std::string, std::uint64_t>;
  Sizes sizes() const;
  /// Drops all that came after those sizes, even after a failed write. Only finish() or rewind() may follow.
  void rewind(const Sizes& sizes);

 private:
  struct OpenColumn {
    void append(std::span<const std::byte> data);
    void flush_block();

    OutputFile file;
    std::size_t row_bytes;
    std::uint64_t bytes = 0;
    std::vector<std::byte> block = {};
    std::vector<std::uint64_t> checksums = {};
  };

  void write(const std::string& name, std::size_t row_bytes, bool, std::span<const std::byte> rows) override;
  OutputFile create(const std::string& name) const;

  fs::path folder_;
  std::string kind_;
  std::string source_;
  std::map<std::string, OpenColumn> columns_;
};

}  // namespace rasterfeed
