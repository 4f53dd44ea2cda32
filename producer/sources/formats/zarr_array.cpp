#include "producer/sources/formats/zarr_array.h"

#include <blosc.h>
#include <zlib.h>
#include <zstd.h>

#include <cstring>
#include <span>

#include "common/base/limits.h"
#include "common/base/log.h"
#include "common/base/shell.h"
#include "producer/sources/store/json_file.h"

namespace rasterfeed {
namespace {

using nlohmann::json;

constexpr std::uint64_t most_values_a_field = 1 << 16;
constexpr std::size_t codec_overhead_bytes = 1 << 20;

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
    const json id = compressor.contains("id") ? compressor["id"] : json();
    if (id == "blosc") return Codec::blosc;
    if (id == "zlib" || id == "gzip") return Codec::zlib;
    if (id == "zstd") return Codec::zstd;
    refuse("compressor", "this codec is unknown: write the array again with blosc, zlib, zstd or none");
  }

  fs::path file;
  json root;
};

/// A broken link or an unreadable file does not count as absent, so that opening it can say what is wrong.
bool is_absent(const fs::path& file) {
  std::error_code ignored;
  return fs::symlink_status(file, ignored).type() == fs::file_type::not_found;
}

bool decompress_zlib(std::string_view packed, std::span<std::byte> out) {
  z_stream stream{};
  constexpr int zlib_or_gzip = MAX_WBITS + 32;
  if (inflateInit2(&stream, zlib_or_gzip) != Z_OK) return false;
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data()));
  stream.avail_in = packed.size();
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = out.size();
  const bool whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
  inflateEnd(&stream);
  return whole;
}

/// False if `packed` cannot unpack to this many bytes. Ask before allocating them, since a damaged size may be huge.
bool may_hold(Codec codec, std::string_view packed, std::size_t bytes) {
  constexpr std::size_t best_zlib_ratio = 1032;
  constexpr std::size_t best_zstd_ratio = 32768;
  std::size_t stated = 0;
  switch (codec) {
    case Codec::blosc: return blosc_cbuffer_validate(packed.data(), packed.size(), &stated) == 0 && stated == bytes;
    case Codec::zlib: return bytes / best_zlib_ratio <= packed.size();
    case Codec::zstd: return bytes / best_zstd_ratio <= packed.size();
    case Codec::none: break;
  }
  return packed.size() == bytes;
}

/// False unless `packed` is valid and fills `out` exactly. may_hold() must have passed it.
bool decompress(Codec codec, std::string_view packed, std::span<std::byte> out) {
  switch (codec) {
    case Codec::blosc: return blosc_decompress_ctx(packed.data(), out.data(), out.size(), 1) == std::ssize(out);
    case Codec::zlib: return decompress_zlib(packed, out);
    case Codec::zstd: return ZSTD_decompress(out.data(), out.size(), packed.data(), packed.size()) == out.size();
    case Codec::none: break;
  }
  std::memcpy(out.data(), packed.data(), out.size());
  return true;
}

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
    if (meta["dimension_separator"] == "/") separator_ = "/";
  }
  row_bytes_ = fields_.back().offset + fields_.back().count * fields_.back().value_bytes;
  const std::size_t widest_row = std::max<std::size_t>(row_bytes_, chunk_columns_ * fields_[0].value_bytes);
  if (row_bytes_ == 0 || chunk_rows_ > limits::chunk_bytes / widest_row) {
    meta.refuse("chunks", fmt::format("a chunk may hold {} bytes: write smaller ones", limits::chunk_bytes));
  }
}

const ZarrField& ZarrArray::field(std::string_view name, std::string_view kinds, std::size_t count,
                                  std::string_view usual_type) const {
  const std::string file = (folder_ / ".zarray").string();
  const auto found = std::ranges::find(fields_, name, &ZarrField::name);
  if (found == fields_.end()) fail_input("{}: dtype has no field '{}'; use Lyft's data, version 1.1", file, name);
  const std::size_t bytes = found->value_bytes;
  const bool sound_size = kinds == "US" || bytes == 2 || bytes == 4 || bytes == 8 || (bytes == 1 && found->kind != 'f');
  if (kinds.find(found->kind) == std::string_view::npos || found->count != count || !sound_size) {
    fail_input("{}: {} is {} x {}; write it as {} x {}", file,
               name.empty() ? "a row" : fmt::format("the field '{}'", name), found->count, found->type_name(), count,
               usual_type);
  }
  return *found;
}

ZarrField ZarrArray::reals(std::string_view name, std::size_t count, std::size_t lyft_bytes,
                           std::string_view kinds) const {
  const std::string lyft_type = ZarrField{.value_bytes = lyft_bytes}.type_name();
  const ZarrField& found = field(name, kinds, count, lyft_type);
  if (found.type_name() != lyft_type) {
    log::warn_once(fmt::format("{}: the field '{}' is {}, and is taken as Lyft's {}; l5kit may round differently",
                               folder_.string(), name, found.type_name(), lyft_type));
  }
  return found;
}

ZarrField ZarrArray::integers(std::string_view name, std::size_t count) const {
  return field(name, "iu", count, "int64");
}

ZarrField ZarrArray::number(std::string_view name) const { return field(name, "fiu", 1, "uint64"); }

ZarrField ZarrArray::text(std::string_view name) const { return field(name, "US", 1, "text"); }

void ZarrArray::refuse_chunk(const fs::path& file, std::uint64_t chunk, std::string_view fault) const {
  fail_input("{}: this chunk is {} (rows {} to {}); download or unpack the zarr again", file.string(), fault,
             chunk * chunk_rows_, std::min((chunk + 1) * chunk_rows_, rows_) - 1);
}

void ZarrArray::require_chunks(std::uint64_t rows) const {
  for (std::uint64_t chunk = 0; chunk * chunk_rows_ < rows; ++chunk) {
    if (const fs::path file = folder_ / std::to_string(chunk); is_absent(file)) refuse_chunk(file, chunk, "missing");
  }
}

void ZarrArray::read_chunk(std::uint64_t chunk, const std::string& name, std::size_t bytes,
                           std::vector<std::byte>& out) const {
  const fs::path file = folder_ / name;
  if (is_absent(file)) {
    if (chunk_columns_ == 0) refuse_chunk(file, chunk, "missing");
    // zarr would read zeros here, and so drop the agents of these rows from every selection.
    fail_input(
        "{}: this chunk is missing; download or unpack the zarr again, or delete the mask {}, and rasterfeed "
        "computes it",
        file.string(), shell_quoted(folder_.string()));
  }
  const std::string packed = read_file(file, 2 * bytes + codec_overhead_bytes);
  const bool fits = may_hold(codec_, packed, bytes);
  if (fits) out.resize(bytes);
  if (!fits || !decompress(codec_, packed, out)) {
    refuse_chunk(file, chunk, "cut or corrupt, or does not fit the dtype and chunks in .zarray");
  }
}

void ZarrArray::read_number_rows(std::uint64_t chunk, std::vector<std::byte>& out) const {
  const std::size_t bytes = fields_[0].value_bytes;
  std::vector<std::byte> part;
  for (std::size_t column = 0; column < fields_[0].count; ++column) {
    const std::size_t inner = column % chunk_columns_;
    if (inner == 0) {
      const std::string name = fmt::format("{}{}{}", chunk, separator_, column / chunk_columns_);
      read_chunk(chunk, name, chunk_rows_ * chunk_columns_ * bytes, part);
    }
    out.resize(chunk_rows_ * row_bytes_);
    for (std::size_t row = 0; row < chunk_rows_; ++row) {
      const std::size_t from = column_major_ ? inner * chunk_rows_ + row : row * chunk_columns_ + inner;
      std::memcpy(&out[row * row_bytes_ + column * bytes], &part[from * bytes], bytes);
    }
  }
}

void ZarrArray::Cursor::load(std::uint64_t row) {
  const std::uint64_t chunk = row / array_.chunk_rows_;
  if (array_.chunk_columns_ == 0) {
    array_.read_chunk(chunk, std::to_string(chunk), array_.chunk_rows_ * array_.row_bytes_, chunk_);
  } else {
    array_.read_number_rows(chunk, chunk_);
  }
  first_row_ = chunk * array_.chunk_rows_;
}

}  // namespace rasterfeed
