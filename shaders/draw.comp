// The compute shader of the gl renderer. The build joins the .glsl files in front of this one.
//
// A group of 32 threads draws one block of 32 x 32 pixels, of one layer, of one sample. It keeps the block in shared
// memory, walks the layer's paths in drawing order, and skips those that do not touch the block. Groups never share a
// pixel, so the order within a group is all that exactness needs. Strokes are blended at once. The insides of fills
// wait as one bit per pixel until the colour changes. At the end the group writes the tiles that differ from the
// background into the slot, at a place that it takes from an atomic counter. If the slot is full, it reports its sample
// as incomplete, and the host draws that one again later.
//
// llvmpipe silently ends a thread's loops after 65,535 iterations in all. So a group counts its iterations, and past
// TURN_BUDGET it saves the block for the host to dispatch again.

struct Progress {
  uvec3 task;  // Block, layer and sample.
  int path;
  uint fill;
  uint colour;
};

const uint SAVED_ROWS = 6u;
const uint SAVED_CANVAS = SAVED_ROWS + 2u * uint(SIDE);

int turns;

void suspend(Progress progress) {
  if (thread == 0) first_tile = atomicAdd(suspended_blocks, 1u);
  meet();
  if (first_tile >= MOST_SUSPENDED) {
    if (thread == 0) atomicMin(first_incomplete_sample, progress.task.z);
    return;
  }
  uint at = first_tile * SAVED_WORDS;
  uint head[SAVED_ROWS] = {progress.task.x, progress.task.y, progress.task.z, uint(progress.path), progress.fill, progress.colour};
  if (thread < int(SAVED_ROWS)) suspended[at + thread] = head[thread];
  suspended[at + SAVED_ROWS + thread] = parity[thread];
  suspended[at + SAVED_ROWS + SIDE + thread] = cover[thread];
  for (int y = 0; y < SIDE; ++y) suspended[at + SAVED_CANVAS + y * SIDE + thread] = canvas[y * PITCH + thread];
}

Progress resume() {
  uint at = gl_WorkGroupID.x * SAVED_WORDS;
  parity[thread] = resumed[at + SAVED_ROWS + thread];
  cover[thread] = resumed[at + SAVED_ROWS + SIDE + thread];
  for (int y = 0; y < SIDE; ++y) canvas[y * PITCH + thread] = resumed[at + SAVED_CANVAS + y * SIDE + thread];
  return Progress(uvec3(resumed[at], resumed[at + 1], resumed[at + 2]), int(resumed[at + 3]), resumed[at + 4], resumed[at + 5]);
}

void clear(uint background) {
  parity[thread] = 0u;
  cover[thread] = 0u;
  for (int y = 0; y < SIDE; ++y) canvas[y * PITCH + thread] = background;
}

// Ready bytes lie by channel and row, in whole blocks.
void copy_ready(int first_word, ivec2 blocks, int channels) {
  int pitch = blocks.x * SIDE / 4;
  for (int word = thread; word < SIDE * SIDE / 4; word += SIDE) {
    ivec2 at = ivec2(word % (SIDE / 4), word / (SIDE / 4));
    uvec4 pixels = uvec4(0u);
    for (int channel = 0; channel < channels; ++channel) {
      int row = channel * blocks.y * SIDE + corner.y + at.y;
      uint bytes = uint(list_words[first_word + row * pitch + corner.x / 4 + at.x]);
      pixels |= ((uvec4(bytes) >> uvec4(0, 8, 16, 24)) & 255u) << (8 * channel);
    }
    for (int i = 0; i < 4; ++i) canvas[at.y * PITCH + 4 * at.x + i] = pixels[i];
  }
}

// `path` is its first point, number of points, colour and fill.
void draw_path(ivec4 path, ivec2 points) {
  for (int first = 0; first < path.y - 1; first += SIDE) {
    bool drawn = false;
    bool along_x = false;
    if (first + thread < path.y - 1) {
      ivec2 at = points + path.x + first + thread;
      ivec2 p = ivec2(list_words[at.x], list_words[at.y]);
      ivec2 q = ivec2(list_words[at.x + 1], list_words[at.y + 1]);
      if (path.w != 0) {
        p.y = (p.y + 256) & ~511;
        q.y = (q.y + 256) & ~511;
        mark_crossings(p, q);
      }
      drawn = touches_block((min(p, q) >> 9) - 2, (max(p, q) >> 9) + 3) && set_up_stroke(p, q, along_x);
    }
    meet();
    uint all_drawn = vote(drawn);
    turns += 80 + 3 * bitCount(all_drawn);
    if (all_drawn != 0u) blend_strokes(all_drawn, vote(along_x), uint(path.z));
  }
}

void main() {
  thread = int(gl_LocalInvocationID.x);
  turns = 0;
  // The last layers come first: a busy block of the map takes longest, and the boxes fill in the time beside it.
  Progress progress = Progress(uvec3(gl_WorkGroupID.x, gl_NumWorkGroups.z - 1u - gl_WorkGroupID.z, gl_WorkGroupID.y), 0, 0u, 0u);
  if (resuming) {
    progress = resume();
    prepare_strokes();
  }
  ivec2 blocks = (image_size + SIDE - 1) / SIDE;
  corner = ivec2(int(progress.task.x) % blocks.x, int(progress.task.x) / blocks.x) * SIDE;
  ivec4 offsets = list_quads[progress.task.z];
  if (int(progress.task.y) >= list_quads[offsets.w].x) return;  // Another sample of the job has more layers.
  ivec4 layer = list_quads[offsets.w + 1 + int(progress.task.y)];
  uint background = uint(layer.z);
  progress.path = max(progress.path, layer.x);

  bool started = resuming;
  while (progress.path < layer.y && turns < TURN_BUDGET) {
    int first = progress.path;
    progress.path += SIDE;
    turns += 2;
    ivec4 box = list_quads[offsets.z + 2 * min(first + thread, layer.y - 1) + 1];
    uint rest = vote(first + thread < layer.y && touches_block(box.xy, box.zw));
    if (!started && (rest != 0u || turns >= TURN_BUDGET)) {
      clear(background);
      prepare_strokes();
      started = true;
    }
    for (; rest != 0u && turns < TURN_BUDGET; rest &= rest - 1u) {
      ivec4 path = list_quads[offsets.z + 2 * (first + findLSB(rest))];
      if (uint(path.w) != progress.fill) close_fill();
      if (uint(path.z) != progress.colour) paint_cover(progress.colour);
      progress.fill = uint(path.w);
      progress.colour = uint(path.z);
      turns += SIDE + 4;
      meet();
      draw_path(path, offsets.xy);
    }
    if (rest != 0u) progress.path = first + findLSB(rest);
  }

  int channels = layer.w >> 16;
  uint block_count = uint(blocks.x * blocks.y);
  uint entry = first_directory + progress.task.z * directory_entries + uint(layer.w & 0xffff) * block_count + progress.task.x;
  if (progress.path < layer.y) {
    suspend(progress);
  } else if (background == READY) {
    copy_ready(layer.x, blocks, channels);
    pack_block(progress.task.z, entry, block_count, channels, 0u);
  } else if (started) {
    close_fill();
    paint_cover(progress.colour);
    pack_block(progress.task.z, entry, block_count, channels, background);
  } else if (thread < channels) {
    slot[entry + uint(thread) * block_count] = uvec2(0u, ((background >> (8 * thread)) & 255u) << 16);
  }
}
