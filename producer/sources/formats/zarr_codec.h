#pragma once

#include <optional>
#include <span>
#include <string_view>

namespace rasterfeed {

enum class Codec { none, blosc, zlib, zstd };

std::optional<Codec> codec_named(std::string_view id);

/// False if `packed` cannot unpack to this many bytes. Ask before allocating them, since a damaged size may be huge.
bool may_hold(Codec codec, std::string_view packed, std::size_t bytes);

/// False unless `packed` is valid and fills `out` exactly.
bool decompress(Codec codec, std::string_view packed, std::span<std::byte> out);

}  // namespace rasterfeed
