#pragma once

#include <map>
#include <span>
#include <vector>

#include "common/store/columns.h"

namespace rasterfeed {

/// Streams rows into the columns of a new folder. The folder is not a store until finish() writes the manifest.
class ColumnWriter {
 public:
  ColumnWriter(fs::path folder, std::string_view kind, std::string source)
      : folder_(std::move(folder)), kind_(kind), source_(std::move(source)) {}

  template <typename Row>
  void append(const std::string& name, const std::vector<Row>& rows) {
    column(name, sizeof(Row)).append(std::as_bytes(std::span(rows)));
  }

  /// Adds runs of these lengths to a column of offsets.
  void append_runs(const std::string& name, const std::vector<std::uint64_t>& lengths);

  /// Adds strings to the pair of columns that Texts reads.
  void append_texts(const std::string& name, const std::vector<std::string>& texts);

  /// The writer of a new folder within this one.
  ColumnWriter nested(const std::string& name, std::string_view kind) const;

  void finish();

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
    std::uint64_t last_offset = 0;
    std::vector<std::byte> block = {};
    std::vector<std::uint64_t> checksums = {};
  };

  OutputFile create(const std::string& name) const;
  OpenColumn& column(const std::string& name, std::size_t row_bytes);

  fs::path folder_;
  std::string kind_;
  std::string source_;
  std::map<std::string, OpenColumn> columns_;
};

}  // namespace rasterfeed
