#pragma once

#include <vector>

#include "common/os/files.h"
#include "producer/sources/formats/zarr_field.h"

namespace rasterfeed {

enum class Codec { none, blosc, zlib, zstd };

/// A zarr v2 array, seen as a table: either one dimension of records, or two of numbers, whose one field is named "".
class ZarrArray {
 public:
  explicit ZarrArray(fs::path folder);

  const fs::path& folder() const { return folder_; }
  std::uint64_t rows() const { return rows_; }

  /// Each of these refuses a field that is absent, or of another kind or length.
  ZarrField reals(std::string_view name, std::size_t count, std::size_t lyft_bytes, std::string_view kinds = "f") const;
  ZarrField integers(std::string_view name, std::size_t count) const;
  ZarrField number(std::string_view name) const;
  ZarrField text(std::string_view name) const;

  /// Refuses a table that lacks a chunk of its first `rows` rows, without the minutes that reading up to it can take.
  void require_chunks(std::uint64_t rows) const;

  /// Reads rows through one decoded chunk, so reading in order is fast. Each thread needs its own.
  class Cursor {
   public:
    explicit Cursor(const ZarrArray& array) : array_(array) {}

    const std::byte* operator[](std::uint64_t row) {
      if (chunk_.empty() || row - first_row_ >= array_.chunk_rows_) load(row);
      return chunk_.data() + (row - first_row_) * array_.row_bytes_;
    }

   private:
    void load(std::uint64_t row);

    const ZarrArray& array_;
    std::uint64_t first_row_ = 0;
    std::vector<std::byte> chunk_;
  };

 private:
  const ZarrField& field(std::string_view name, std::string_view kinds, std::size_t count,
                         std::string_view usual_type) const;
  [[noreturn]] void refuse_chunk(const fs::path& file, std::uint64_t chunk, std::string_view fault) const;
  void read_chunk(std::uint64_t chunk, const std::string& name, std::size_t bytes, std::vector<std::byte>& out) const;
  void read_number_rows(std::uint64_t chunk, std::vector<std::byte>& out) const;

  fs::path folder_;
  std::uint64_t rows_ = 0;
  std::uint64_t chunk_rows_ = 0;
  std::size_t row_bytes_ = 0;
  std::vector<ZarrField> fields_;
  Codec codec_ = Codec::none;

  // The members below are used only for an array of two dimensions.
  std::uint64_t chunk_columns_ = 0;
  bool column_major_ = false;
  std::string separator_ = ".";
};

}  // namespace rasterfeed
