// From the canvas to tiles. Thread n packs row n.

shared uint present[3];
shared uint first_tile;

uint four_values(int at, int channel) {
  uvec4 values = (uvec4(canvas[at], canvas[at + 1], canvas[at + 2], canvas[at + 3]) >> (8 * channel)) & 255u;
  return values.x | (values.y << 8) | (values.z << 16) | (values.w << 24);
}

void find_present_tiles(uint background) {
  if (thread < 3) present[thread] = 0u;
  meet();
  uvec3 bits = uvec3(0u);
  for (int column = 0; column < 4; ++column) {
    uint difference = 0u;
    for (int x = 8 * column; x < 8 * column + 8; ++x) difference |= canvas[thread * PITCH + x] ^ background;
    bool on_image = all(lessThan(corner + ivec2(8 * column, thread), image_size));
    uvec3 differs = uvec3(notEqual(uvec3(difference) & uvec3(0xffu, 0xff00u, 0xff0000u), uvec3(0u)));
    if (on_image) bits |= differs << (thread / 8 * 4 + column);
  }
  for (int channel = 0; channel < 3; ++channel) {
    if (bits[channel] != 0u) atomicOr(present[channel], bits[channel]);
  }
  meet();
}

// `entry` is the first channel's directory entry, and `blocks` the distance to the next channel's.
void pack_block(uint sample_number, uint entry, uint blocks, int channels, uint background) {
  find_present_tiles(background);
  uint count = 0u;
  for (int channel = 0; channel < channels; ++channel) count += uint(bitCount(present[channel]));
  if (thread == 0) first_tile = atomicAdd(next_tile, count);
  meet();
  uint tile = first_tile;
  if (count > 0u && tile + count > slot_tiles) {
    if (thread == 0) atomicMin(first_incomplete_sample, sample_number);
    return;
  }
  for (int channel = 0; channel < channels; ++channel) {
    uint bits = present[channel];
    if (thread == 0) slot[entry + uint(channel) * blocks] = uvec2(tile, bits | (((background >> (8 * channel)) & 255u) << 16));
    for (int column = 0; column < 4; ++column) {
      uint bit = 1u << (thread / 8 * 4 + column);
      int at = thread * PITCH + 8 * column;
      if ((bits & bit) != 0u) {
        uint own = tile + uint(bitCount(bits & (bit - 1u)));
        slot[own * 8u + uint(thread % 8)] = uvec2(four_values(at, channel), four_values(at + 4, channel));
      }
    }
    tile += uint(bitCount(bits));
  }
}
