// Anti-aliased strokes. A thread sets one up; then the whole group blends them in order, a thread for each pixel.

// x: slope. y: v at the first step. z: first and last step. w: gain, the two ends' fractions, and the long axis.
shared ivec4 strokes[SIDE];

// trunc(a * b / c) where the product may pass 64 bits. The estimate's remainder is small, so it survives the wrap.
int64_t scaled(int64_t a, int64_t b, int64_t c) {
  bool negative = ((a < 0l) != (b < 0l)) != (c < 0l);
  a = abs(a);
  b = abs(b);
  c = abs(c);
  int64_t quotient = int64_t(double(a) * double(b) / double(c));
  int64_t rest = a * b - quotient * c;
  quotient += rest < 0l ? -1l : (rest >= c ? 1l : 0l);
  return negative ? -quotient : quotient;
}

// Pulls `end` onto the limits of its x, along a stroke that runs `delta`.
i64vec2 pulled(i64vec2 end, i64vec2 delta, int64_t limit) {
  if (end.x >= 0l && end.x <= limit) return end;
  int64_t target = end.x < 0l ? 0l : limit;
  return i64vec2(target, end.y + scaled(target - end.x, delta.y, delta.x));
}

// From subpixels to 16.16 within the image. False if nothing of the stroke is left.
bool clip_stroke(inout ivec2 from, inout ivec2 to) {
  ivec2 limit = (image_size << 9) - 1;
  ivec2 low = min(from, to);
  ivec2 high = max(from, to);
  if (any(lessThan(high, ivec2(0))) || any(greaterThan(low, limit))) return false;
  if (all(greaterThanEqual(low, ivec2(0))) && all(lessThanEqual(high, limit))) {
    from <<= 7;
    to <<= 7;
    return true;
  }
  i64vec2 p = i64vec2(from) * 128l;
  i64vec2 q = i64vec2(to) * 128l;
  i64vec2 edge = i64vec2((image_size << 16) - 1);
  p = pulled(p.yx, (q - p).yx, edge.y).yx;
  q = pulled(q.yx, (q - p).yx, edge.y).yx;
  if ((p.x < 0l && q.x < 0l) || (p.x > edge.x && q.x > edge.x)) return false;
  p = pulled(p, q - p, edge.x);
  q = pulled(q, q - p, edge.x);
  from = ivec2(p);
  to = ivec2(q);
  return true;
}

// trunc(rise * 65536 / run), for |rise| <= run.
int slope_of(int rise, int run) {
  int size = abs(rise);
  int slope = int(float(size) * 65536.0 / float(run));
  int rest = (size << 16) - slope * run;
  slope += rest < 0 ? -1 : (rest >= run ? 1 : 0);
  return rise < 0 ? -slope : slope;
}

// False if the stroke cannot touch the block.
bool set_up_stroke(ivec2 p, ivec2 q) {
  if (!touches_block((min(p, q) >> 9) - 2, (max(p, q) >> 9) + 3)) return false;
  if (!clip_stroke(p, q)) return false;
  bool along_x = abs(q.x - p.x) > abs(q.y - p.y);
  ivec4 ends = along_x ? ivec4(p, q) : ivec4(p.yx, q.yx);
  if (ends.z < ends.x) ends = ends.zwxy;
  int slope = slope_of(ends.w - ends.y, (ends.z - ends.x) | 1);
  int back = (-slope * ((ends.x >> 8) & 255) + ((-slope * (ends.x & 255)) >> 8)) >> 8;
  int steps = (ends.x >> 16) | (((ends.z >> 16) + 1) << 16);
  int fractions = ((ends.x >> 9) & 120) | (((ends.z >> 9) & 120) << 8);
  int weights = fractions | (gain[min((slope ^ (slope >> 31)) >> 11, 32)] << 16);
  strokes[thread] = ivec4(slope, ends.y + back + 32768, steps, along_x ? weights | (1 << 30) : weights);
  return true;
}

// OpenCV's step, twice, on two channels that lie 16 bits apart.
uint blend_pair(uint pair, uint colour, uint alpha) {
  uint added = colour * alpha + 0x007f007fu;
  pair = ((pair * (256u - alpha) + added) >> 8) & 0x00ff00ffu;
  return ((pair * (256u - alpha) + added) >> 8) & 0x00ff00ffu;
}

void blend_stroke(ivec4 stroke, uint colour) {
  const int STEPS_AT_ONCE = SIDE / 3;
  bool along_x = stroke.w >= (1 << 30);
  ivec2 start = along_x ? corner : corner.yx;
  int first = stroke.z & 0xffff;
  int last = stroke.z >> 16;
  int side = thread % 3;
  int end = thread < 3 * STEPS_AT_ONCE ? min(last, start.x + SIDE - 1) : -1;
  for (int u = max(first, start.x) + thread / 3; u <= end; u += STEPS_AT_ONCE) {
    int v = stroke.y + stroke.x * (u - first);
    int across = (v >> 16) + side - 1 - start.y;
    if (uint(across) < uint(SIDE)) {
      int head = min(124 + 128 * (u - first) - (stroke.w & 255), 256);
      int tail = min(4 + 128 * (last - u) + ((stroke.w >> 8) & 255), 256);
      int weight = head + tail - (max(head, tail) < 256 ? 252 : 256);
      uint alpha = uint((((weight * ((stroke.w >> 16) & 511)) >> 8) * falloff[side * 32 + ((v >> 11) & 31)]) >> 8);
      int at = along_x ? across * PITCH + (u - start.x) : (u - start.x) * PITCH + across;
      uint pixel = canvas[at];
      canvas[at] = blend_pair(pixel & 0x00ff00ffu, colour & 0x00ff00ffu, alpha) |
                   ((blend_pair((pixel >> 8) & 255u, (colour >> 8) & 255u, alpha) & 255u) << 8);
    }
  }
}
