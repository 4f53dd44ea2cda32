#pragma once

#include <array>

#include "common/config/config.h"
#include "common/sample/tiles.h"

namespace rasterfeed {

/// How tiles become a dense image.
struct Expansion {
  ImageShape image;
  bool channels_last;
  std::size_t value_bytes;
  std::array<std::uint32_t, 256> values;
  int first_channel = 0;  ///< Where the image's channels begin among those of the directory.
};

/// Writes every value of one sample's image. The stores bypass the caches: a batch is far larger than they are.
void expand_on_host(const Expansion& expansion, const std::byte* slot, const BlockEntry* directory, void* image);

}  // namespace rasterfeed
