#include "producer/sources/zarr_array.h"

#include "common/limits.h"
#include "common/log.h"
#include "producer/sources/json_file.h"

namespace rasterfeed {
namespace {

using nlohmann::json;

constexpr std::uint64_t most_values_a_field = 1 << 16;

/// Reads .zarray, and names the key in each refusal.
struct Metadata {
  explicit Metadata(fs::path path) : file(std::move(path)), root(read_json(file)) {}

  [[noreturn]] void refuse(std::string_view key, std::string_view fix) const {
    const std::string found = (*this)[key].dump(-1, ' ', false, json::error_handler_t::replace);
    fail_input("{}: {} is {}; {}", file.string(), key, found.substr(0, 120), fix);
  }

  const json& operator[](std::string_view key) const {
    static const json absent;
    const auto found = root.find(std::string(key));
    return found == root.end() ? absent : *found;
  }

  std::vector<std::uint64_t> sizes(std::string_view key, const json& list, std::uint64_t low,
                                   std::uint64_t high) const {
    std::vector<std::uint64_t> values;
    if (!list.is_array()) refuse(key, "it must hold a list of sizes");
    for (const json& value : list) {
      if (!value.is_number_unsigned() || value < low || value > high) {
        refuse(key, fmt::format("its sizes must lie from {} to {}", low, high));
      }
      values.push_back(value);
    }
    return values;
  }

  ZarrField field_of_type(const json& type) const {
    const auto field = type.is_string() ? ZarrField::of_type(type.get<std::string>()) : std::nullopt;
    if (!field) refuse("dtype", "write the array with NumPy types such as \"<f8\", and no nested records");
    return *field;
  }

  std::vector<ZarrField> record_fields() const {
    std::vector<ZarrField> fields;
    std::size_t offset = 0;
    for (const json& entry : (*this)["dtype"]) {
      if (!entry.is_array() || entry.size() < 2 || !entry[0].is_string()) refuse("dtype", "write Lyft's record type");
      ZarrField& field = fields.emplace_back(field_of_type(entry[1]));
      field.name = entry[0];
      field.offset = offset;
      for (const auto size : sizes("dtype", entry.size() > 2 ? entry[2] : json::array(), 0, most_values_a_field)) {
        field.count *= size;
        if (field.count > most_values_a_field) refuse("dtype", "a field is too large");
      }
      offset += field.count * field.value_bytes;
    }
    if (offset == 0) refuse("dtype", "write Lyft's record type");
    return fields;
  }

  Codec codec() const {
    const json& filters = (*this)["filters"];
    if (!filters.is_null() && !filters.empty()) refuse("filters", "write the array again without filters");
    const json& compressor = (*this)["compressor"];
    if (compressor.is_null()) return Codec::none;
    const bool named = compressor.contains("id") && compressor["id"].is_string();
    const auto codec = named ? codec_named(compressor["id"].get<std::string>()) : std::nullopt;
    if (!codec) refuse("compressor", "this codec is unknown: write the array again with blosc, zlib, zstd or none");
    return *codec;
  }

  fs::path file;
  json root;
};

}  // namespace

ZarrArray::ZarrArray(fs::path folder) : folder_(std::move(folder)) {
  const Metadata meta(folder_ / ".zarray");
  if (meta["zarr_format"] != 2) meta.refuse("zarr_format", "write the array again as zarr version 2");
  codec_ = meta.codec();
  const bool records = meta["dtype"].is_array();
  const auto shape = meta.sizes("shape", meta["shape"], 0, 1ULL << 48);
  const auto chunks = meta.sizes("chunks", meta["chunks"], 1, limits::chunk_bytes);
  if (shape.size() != (records ? 1 : 2)) meta.refuse("shape", "a table has one dimension, and a mask two");
  if (chunks.size() != shape.size()) meta.refuse("chunks", "it must have as many sizes as shape");
  rows_ = shape[0];
  chunk_rows_ = chunks[0];
  if (records) {
    fields_ = meta.record_fields();
  } else {
    if (shape[1] == 0 || shape[1] > 16) meta.refuse("shape", "a mask has two columns");
    if (chunks[1] > 16) meta.refuse("chunks", "a mask has two columns");
    fields_ = {meta.field_of_type(meta["dtype"])};
    fields_[0].count = shape[1];
    chunk_columns_ = chunks[1];
    column_major_ = meta["order"] == "F";
    fills_with_zero_ = meta["fill_value"] == 0;
    if (meta["dimension_separator"] == "/") separator_ = "/";
  }
  row_bytes_ = fields_.back().offset + fields_.back().count * fields_.back().value_bytes;
  if (row_bytes_ == 0 || chunk_rows_ > limits::chunk_bytes / row_bytes_) {
    meta.refuse("chunks", fmt::format("a chunk may hold {} bytes: write smaller ones", limits::chunk_bytes));
  }
}

const ZarrField& ZarrArray::field(std::string_view name, std::string_view kinds, std::size_t count) const {
  const std::string file = (folder_ / ".zarray").string();
  const auto found = std::ranges::find(fields_, name, &ZarrField::name);
  if (found == fields_.end()) fail_input("{}: dtype has no field '{}'; use Lyft's data, version 1.1", file, name);
  const std::size_t bytes = found->value_bytes;
  const bool sound_size = kinds == "US" || bytes == 4 || bytes == 8 || (kinds == "iu" && (bytes == 1 || bytes == 2));
  if (kinds.find(found->kind) == std::string_view::npos || found->count != count || !sound_size) {
    fail_input("{}: the field '{}' is {} x {}{}; write it as {} of NumPy's kind '{}'", file, name, found->count,
               found->kind, bytes, count, kinds[0]);
  }
  return *found;
}

ZarrField ZarrArray::reals(std::string_view name, std::size_t count, std::size_t lyft_bytes) const {
  const ZarrField& found = field(name, "f", count);
  if (found.value_bytes != lyft_bytes) {
    log::warn("{}: the field '{}' is float{}, and is taken as Lyft's float{}; l5kit would round differently",
              folder_.string(), name, found.value_bytes * 8, lyft_bytes * 8);
  }
  return found;
}

ZarrField ZarrArray::integers(std::string_view name, std::size_t count) const { return field(name, "iu", count); }

ZarrField ZarrArray::text(std::string_view name) const { return field(name, "US", 1); }

void ZarrArray::read_chunk(const std::string& name, std::span<std::byte> out) const {
  const fs::path file = folder_ / name;
  std::error_code ignored;
  if (!fs::exists(file, ignored)) {
    // Newer zarr leaves out chunks that hold only the fill value. No table of Lyft's has such a chunk; a mask may.
    if (!fills_with_zero_) fail_input("{}: this chunk is missing; download or unpack the zarr again", file.string());
    log::warn_once(fmt::format("{}: chunks are missing; as in l5kit, they count as zeros", folder_.string()));
    std::ranges::fill(out, std::byte{0});
  } else if (!decompress(codec_, read_file(file, 2 * limits::chunk_bytes), out)) {
    fail_input("{}: this chunk is cut or corrupt; download or unpack the zarr again", file.string());
  }
}

void ZarrArray::read_number_rows(std::uint64_t chunk, std::span<std::byte> out) const {
  const std::size_t bytes = fields_[0].value_bytes;
  std::vector<std::byte> part(chunk_rows_ * chunk_columns_ * bytes);
  for (std::size_t column = 0; column < fields_[0].count; ++column) {
    const std::size_t inner = column % chunk_columns_;
    if (inner == 0) read_chunk(fmt::format("{}{}{}", chunk, separator_, column / chunk_columns_), part);
    for (std::size_t row = 0; row < chunk_rows_; ++row) {
      const std::size_t from = column_major_ ? inner * chunk_rows_ + row : row * chunk_columns_ + inner;
      std::memcpy(&out[row * row_bytes_ + column * bytes], &part[from * bytes], bytes);
    }
  }
}

void ZarrArray::Cursor::load(std::uint64_t row) {
  const std::uint64_t chunk = row / array_.chunk_rows_;
  chunk_.resize(array_.chunk_rows_ * array_.row_bytes_);
  if (array_.chunk_columns_ == 0) {
    array_.read_chunk(std::to_string(chunk), chunk_);
  } else {
    array_.read_number_rows(chunk, chunk_);
  }
  first_row_ = chunk * array_.chunk_rows_;
}

}  // namespace rasterfeed
