// Anti-aliased strokes, 32 at a time. A stroke is the line between two neighbouring points of a path. It steps along
// its long axis, and at each step blends three pixels across that axis (docs/formats.md has the arithmetic).
//
// First each thread sets one stroke up. Then thread n blends, in order, the strokes that cross line n of the block,
// which is column n for strokes along x, and row n for the others. So no two threads touch one pixel at once, and each
// pixel sees its strokes in drawing order. A path's strokes mostly lie end to end, so few of them cross any one line.

// x: slope. y: v at the first step. z: first and last step. w: the two ends' fractions, and the gain.
shared ivec4 strokes[SIDE];
shared uint crossing[SIDE];  // For each line, a bit for each stroke.
shared uint falloff[32];

void prepare_strokes() {
  crossing[thread] = 0u;
  falloff[thread] = falloff_table[thread];
}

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

// False if nothing of the stroke is on the image.
bool set_up_stroke(ivec2 p, ivec2 q, inout bool along_x) {
  if (!clip_stroke(p, q)) return false;
  along_x = abs(q.x - p.x) > abs(q.y - p.y);
  ivec4 ends = along_x ? ivec4(p, q) : ivec4(p.yx, q.yx);
  if (ends.z < ends.x) ends = ends.zwxy;
  int slope = slope_of(ends.w - ends.y, (ends.z - ends.x) | 1);
  int back = (-slope * ((ends.x >> 8) & 255) + ((-slope * (ends.x & 255)) >> 8)) >> 8;
  ivec2 steps = ivec2(ends.x >> 16, (ends.z >> 16) + 1);
  int fractions = ((ends.x >> 9) & 120) | (((ends.z >> 9) & 120) << 8);
  int weights = fractions | (gain[min((slope ^ (slope >> 31)) >> 11, 32)] << 16);
  strokes[thread] = ivec4(slope, ends.y + back + 32768, steps.x | (steps.y << 16), weights);
  steps -= along_x ? corner.x : corner.y;
  for (int line = max(steps.x, 0); line <= min(steps.y, SIDE - 1); ++line) atomicOr(crossing[line], 1u << thread);
  return true;
}

// OpenCV's step, twice, on two channels that lie 16 bits apart.
uint blend_pair(uint pair, uint colour, uint alpha) {
  uint added = colour * alpha + 0x007f007fu;
  pair = ((pair * (256u - alpha) + added) >> 8) & 0x00ff00ffu;
  return ((pair * (256u - alpha) + added) >> 8) & 0x00ff00ffu;
}

void blend_pixel(int at, uint colour, uint alpha) {
  uint pixel = canvas[at];
  canvas[at] = blend_pair(pixel & 0x00ff00ffu, colour & 0x00ff00ffu, alpha) |
               ((blend_pair((pixel >> 8) & 255u, (colour >> 8) & 255u, alpha) & 255u) << 8);
}

// The stroke's three pixels on this thread's line.
void blend_step(ivec4 stroke, bool along_x, uint colour) {
  ivec2 start = along_x ? corner : corner.yx;
  int since_first = start.x + thread - (stroke.z & 0xffff);
  int until_last = (stroke.z >> 16) - start.x - thread;
  int v = stroke.y + stroke.x * since_first;
  int head = min(124 + 128 * since_first - (stroke.w & 255), 256);
  int tail = min(4 + 128 * until_last + ((stroke.w >> 8) & 255), 256);
  uint weight = uint(((head + tail - (max(head, tail) < 256 ? 252 : 256)) * (stroke.w >> 16)) >> 8);
  uvec3 alpha = (weight * ((uvec3(falloff[(v >> 11) & 31]) >> uvec3(0, 8, 16)) & 255u)) >> 8;
  int middle = (v >> 16) - start.y;
  int stride = along_x ? PITCH : 1;
  int at = thread * (PITCH + 1 - stride) + middle * stride;
  if (uint(middle - 1) < uint(SIDE)) blend_pixel(at - stride, colour, alpha.x);
  if (uint(middle) < uint(SIDE)) blend_pixel(at, colour, alpha.y);
  if (uint(middle + 1) < uint(SIDE)) blend_pixel(at + stride, colour, alpha.z);
}

// Both masks have a bit for each stroke. Pixels change threads wherever the axis changes, so a barrier is needed there.
void blend_strokes(uint rest, uint along_x, uint colour) {
  uint own = crossing[thread];
  crossing[thread] = 0u;
  while (rest != 0u) {
    bool run_along_x = (along_x & rest & (~rest + 1u)) != 0u;
    uint others = rest & (run_along_x ? ~along_x : along_x);
    uint run = rest & ~others & (others - 1u);
    rest &= ~run;
    for (uint due = own & run; due != 0u; due &= due - 1u) blend_step(strokes[findLSB(due)], run_along_x, colour);
    meet();
  }
}
