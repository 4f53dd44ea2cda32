#pragma once

#include <cstddef>
#include <cstdint>

/// The sparse form of an image. Each channel is cut into blocks of 32 x 32 pixels, and each block into 16 tiles of
/// 8 x 8. Only tiles that differ from the channel's background travel. shaders/pack.glsl writes the same format.
namespace rasterfeed {

inline constexpr int tile_side = 8;
inline constexpr int tile_bytes = tile_side * tile_side;  ///< Row by row. Pixels beyond the image hold anything.
inline constexpr int block_side = 32;
inline constexpr int tiles_across = block_side / tile_side;

/// A sample's directory is an array of these, by channel, block row and block column.
struct BlockEntry {
  std::uint32_t first_tile;  ///< In tiles from the slot's start. The block's other tiles follow in bit order.
  std::uint16_t present;     ///< Bit 4 * row + column.
  std::uint16_t background;
};
static_assert(sizeof(BlockEntry) == 8);

constexpr int blocks_in(int pixels) { return (pixels + block_side - 1) / block_side; }
constexpr int tiles_in(int pixels) { return (pixels + tile_side - 1) / tile_side; }

inline constexpr std::size_t shape_head_bytes = 128;

/// A slot holds the places of `planned` records, then its samples' directories, then tiles. If there are ragged axes,
/// `planned` is more than its samples, and their ragged rows lie in the places after their records.
struct SlotLayout {
  std::size_t record_bytes = 0;
  std::size_t directory_bytes = 0;
  std::size_t most_tile_bytes = 0;  ///< The size of one sample with every tile present.
  std::size_t ragged_room = 0;      ///< A job's first sample is sure of this much room for its ragged rows.

  static constexpr SlotLayout of(std::size_t record_bytes, int channels, int height, int width) {
    const std::size_t entries = std::size_t{1} * channels * blocks_in(height) * blocks_in(width);
    return {record_bytes, (entries * sizeof(BlockEntry) + tile_bytes - 1) / tile_bytes * tile_bytes,
            std::size_t{1} * channels * tiles_in(height) * tiles_in(width) * tile_bytes};
  }

  /// In a slot of packed shapes, a head takes each directory's place. A sample has room for its whole picture as a
  /// directory and tiles, in case the producer must draw it, and for a busy scene's shapes however small the picture.
  constexpr SlotLayout for_shapes() const {
    constexpr std::size_t least_room = 1 << 20;
    const std::size_t drawn = directory_bytes + most_tile_bytes + tile_bytes;
    return {record_bytes, shape_head_bytes, drawn > least_room ? drawn : least_room, ragged_room};
  }

  constexpr std::size_t record_at(std::size_t sample) const { return sample * record_bytes; }
  constexpr std::size_t directory_at(std::size_t planned, std::size_t sample) const {
    return planned * record_bytes + sample * directory_bytes;
  }
  constexpr std::size_t tiles_at(std::size_t planned) const { return directory_at(planned, planned); }
  /// The room that one sample may take beyond its record and its directory. Ragged rows fill whole records' places.
  constexpr std::size_t most_varying_bytes() const {
    return most_tile_bytes + (ragged_room != 0 ? ragged_room + record_bytes : 0);
  }
  constexpr std::size_t least_slot_bytes() const { return tiles_at(1) + most_varying_bytes(); }

  /// The most records to reserve in a slot, such that the first sample is still sure to fit.
  constexpr std::size_t most_planned(std::size_t slot_bytes) const {
    return (slot_bytes - most_varying_bytes()) / tiles_at(1);
  }
};

}  // namespace rasterfeed
