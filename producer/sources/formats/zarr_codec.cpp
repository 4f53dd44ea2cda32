#include "producer/sources/formats/zarr_codec.h"

#include <blosc.h>
#include <zlib.h>
#include <zstd.h>

#include <cstring>

namespace rasterfeed {
namespace {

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

bool decompress(Codec codec, std::string_view packed, std::span<std::byte> out) {
  if (!may_hold(codec, packed, out.size())) return false;
  switch (codec) {
    case Codec::blosc: return blosc_decompress_ctx(packed.data(), out.data(), out.size(), 1) == std::ssize(out);
    case Codec::zlib: return decompress_zlib(packed, out);
    case Codec::zstd: return ZSTD_decompress(out.data(), out.size(), packed.data(), packed.size()) == out.size();
    case Codec::none: break;
  }
  std::memcpy(out.data(), packed.data(), out.size());
  return true;
}

}  // namespace rasterfeed
