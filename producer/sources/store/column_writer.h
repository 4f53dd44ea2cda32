#pragma once

#include <map>
#include <span>
#include <vector>

#include "common/store/columns.h"

namespace rasterfeed {

/// Streams rows into the columns of one kind. Appending no rows creates the column.
class ColumnWriter {
 public:
  ColumnWriter() = default;
  ColumnWriter(ColumnWriter&&) = default;
  virtual ~ColumnWriter() = default;

  template <typename Row>
  void append(const std::string& name, const std::vector<Row>& rows) {
    write(name, sizeof(Row), false, std::as_bytes(std::span(rows)));
  }

  /// Adds runs of these lengths to a column of offsets.
  void append_runs(const std::string& name, const std::vector<std::uint64_t>& lengths);

  /// Adds strings to the pair of columns that Texts reads.
  void append_texts(const std::string& name, const std::vector<std::string>& texts);

 private:
  virtual void write(const std::string& name, std::size_t row_bytes, bool is_offsets,
                     std::span<const std::byte> rows) = 0;

  std::map<std::string, std::uint64_t> last_offsets_;
};

}  // namespace rasterfeed
