// The insides of fills, as one bit per pixel until they are painted. Thread n closes and paints row n.

// On each row of the block that the edge crosses, flips the parity of the pixels to its right.
void mark_crossings(ivec2 p, ivec2 q) {
  ivec4 edge = p.y < q.y ? ivec4(p, q) : ivec4(q, p);
  edge.yw >>= 9;
  int first = max(edge.y, corner.y);
  int end = min(edge.w, corner.y + SIDE);
  if (first >= end || (min(edge.x, edge.z) >> 9) >= corner.x + SIDE) return;

  uint run = uint(abs(edge.z - edge.x));
  uint rows = uint(edge.w - edge.y);
  int64_t slope = run < (1u << 25) ? int64_t((run << 7) / rows) : int64_t(uint64_t(run) * 128ul / uint64_t(rows));
  if (edge.z < edge.x) slope = -slope;
  int64_t x = int64_t(edge.x) * 128l + slope * int64_t(first - edge.y);
  for (int row = first - corner.y; row < end - corner.y; ++row, x += slope) {
    int pixel = int(x >> 16) - corner.x;
    if (pixel < SIDE - 1) atomicXor(parity[row], ~0u << max(pixel + 1, 0));
    if ((x & 0xffffl) == 0l && uint(pixel) < uint(SIDE)) atomicOr(cover[row], 1u << pixel);
  }
}

void close_fill() {
  cover[thread] |= parity[thread];
  parity[thread] = 0u;
}

// Blending a colour into itself changes nothing, so insides can wait until the colour changes.
void paint_cover(uint colour) {
  for (uint rest = cover[thread]; rest != 0u; rest &= rest - 1u) canvas[thread * PITCH + findLSB(rest)] = colour;
  cover[thread] = 0u;
}
