#include "producer/sources/zarr_codec.h"

#include <blosc.h>
#include <zlib.h>
#include <zstd.h>

#include <cstring>

namespace rasterfeed {
namespace {

bool decompress_blosc(std::string_view packed, std::span<std::byte> out) {
  std::size_t size = 0;
  return blosc_cbuffer_validate(packed.data(), packed.size(), &size) == 0 && size == out.size() &&
         blosc_decompress_ctx(packed.data(), out.data(), out.size(), 1) == static_cast<int>(size);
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

}  // namespace

std::optional<Codec> codec_named(std::string_view id) {
  if (id == "blosc") return Codec::blosc;
  if (id == "zlib" || id == "gzip") return Codec::zlib;
  if (id == "zstd") return Codec::zstd;
  return std::nullopt;
}

bool decompress(Codec codec, std::string_view packed, std::span<std::byte> out) {
  switch (codec) {
    case Codec::blosc: return decompress_blosc(packed, out);
    case Codec::zlib: return decompress_zlib(packed, out);
    case Codec::zstd: return ZSTD_decompress(out.data(), out.size(), packed.data(), packed.size()) == out.size();
    case Codec::none: break;
  }
  if (packed.size() != out.size()) return false;
  std::memcpy(out.data(), packed.data(), out.size());
  return true;
}

}  // namespace rasterfeed
