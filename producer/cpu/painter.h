#pragma once

#include <cstring>
#include <list>

#include "producer/cpu/canvas.h"

namespace rasterfeed {

/// Appends tiles to a slot. Past the slot's end it only counts them.
class TileWriter {
 public:
  TileWriter(std::span<std::byte> slot, std::size_t used) : slot_(slot), used_(used) {}

  /// Returns the number of the first tile.
  std::uint32_t append(const void* tiles, std::size_t count) {
    const std::size_t at = std::exchange(used_, used_ + count * tile_bytes);
    if (fits()) std::memcpy(slot_.data() + at, tiles, count * tile_bytes);
    return static_cast<std::uint32_t>(at / tile_bytes);
  }

  bool fits() const { return used_ <= slot_.size(); }
  std::size_t used() const { return used_; }

 private:
  std::span<std::byte> slot_;
  std::size_t used_;
};

/// Draws lists with the best vector instructions that the processor has. One thread uses it at a time.
class CpuPainter {
 public:
  void draw(const DrawList& list, BlockEntry* directory, TileWriter& writer);

 private:
  Canvas& canvas_for(const DrawList& list, Colour background);

  std::list<Canvas> canvases_;  ///< The most recently used first.
};

}  // namespace rasterfeed
