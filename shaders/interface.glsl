// What the host gives the shader. producer/gl/painter.cpp fills these in.

// One group draws one 32 x 32 block of one layer of one sample.
layout(local_size_x = 32) in;
const int SIDE = 32;

// The job's draw lists. Quad n has sample n's offsets: x and y in words, paths and layers in quads.
// The first quad of a sample's layers holds their number.
// A layer of ready bytes has this background, and their offset in words for its first path.
const uint READY = 0xff000000u;
layout(std430, binding = 0) readonly restrict buffer ListWords { int list_words[]; };
layout(std430, binding = 1) readonly restrict buffer ListQuads { ivec4 list_quads[]; };

// The slot of common/sample/tiles.h. A directory entry and a tile's row are both eight bytes.
layout(std430, binding = 2) writeonly restrict buffer Slot { uvec2 slot[]; };

layout(std430, binding = 3) restrict buffer Counters {
  uint next_tile;
  uint first_incomplete_sample;
  uint suspended_blocks;
};

layout(std430, binding = 4) readonly restrict buffer Tables {
  int gain[33];
  uint falloff_table[32];  // A byte for each of the three pixels across a stroke.
};

layout(std430, binding = 5) readonly restrict buffer Resumed { uint resumed[]; };
layout(std430, binding = 6) writeonly restrict buffer Suspended { uint suspended[]; };

layout(location = 0) uniform ivec2 image_size;
layout(location = 1) uniform uint first_directory;    // In entries.
layout(location = 2) uniform uint directory_entries;  // From one sample to the next.
layout(location = 3) uniform uint slot_tiles;
layout(location = 4) uniform bool resuming;
