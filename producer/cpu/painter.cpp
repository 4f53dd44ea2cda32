#include "producer/cpu/painter.h"

#include <optional>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "producer/cpu/painter.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "producer/cpu/fills-inl.h"
#include "producer/cpu/pack-inl.h"
#include "producer/cpu/strokes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rasterfeed::HWY_NAMESPACE {

/// Blending a colour into itself changes nothing. So within a run of one colour, a pixel inside any fill ends in that
/// colour whatever the order: all insides are painted at once, and a stroke that lies under them need not be drawn.
/// Returns whether it left any insides in the cover.
bool draw_run(Canvas& canvas, const DrawList& list, std::span<const Path> run, EdgeQueue& queue) {
  int fills = 0;
  PixelBox fill_box{};
  for (std::size_t i = 0; i < run.size(); ++i) {
    const Path& path = run[i];
    if (path.fill == 0) continue;
    queue_crossings(canvas, list, path, queue);
    fill_box = i > 0 && run[i - 1].fill == path.fill ? merged(fill_box, path.box) : path.box;
    if (i + 1 < run.size() && run[i + 1].fill == path.fill) continue;
    mark_crossings(canvas, queue);
    close_fill(canvas, fill_box);
    ++fills;
  }
  // Neighbouring lanes hide each other's edges. A single fill cannot hide its own.
  if (fills > 1) find_deep_cover(canvas);
  for (const Path& path : run) queue_strokes(canvas, list, path, fills > 1 && path.fill != 0, queue);
  draw_strokes(canvas, queue, run[0].colour);
  return fills > 0;
}

void draw_layer(Canvas& canvas, const DrawList& list, const Layer& layer, BlockEntry* directory, TileWriter& writer) {
  auto paths = list.paths().subspan(layer.first_path, layer.end_path - layer.first_path);
  // With many paths, looking at every tile is quicker than noting which they touch.
  if (paths.size() > 3 * canvas.touched.size()) {
    canvas.touch({0, 0, canvas.width - 1, canvas.height - 1});
  } else {
    for (const Path& path : paths) canvas.touch(path.box);
  }
  static thread_local EdgeQueue queue;
  std::optional<Colour> cover;
  while (!paths.empty()) {
    std::size_t length = 1;
    while (length < paths.size() && paths[length].colour == paths[0].colour) ++length;
    if (cover) paint_cover(canvas, *cover);
    cover = draw_run(canvas, list, paths.first(length), queue) ? std::optional(paths[0].colour) : std::nullopt;
    paths = paths.subspan(length);
  }
  if (layer.channels == 1) return pack_layer<1>(canvas, cover.value_or(0), directory, writer);
  if (cover) paint_cover(canvas, *cover);
  pack_layer<3>(canvas, 0, directory, writer);
}

}  // namespace rasterfeed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rasterfeed {

HWY_EXPORT(draw_layer);

namespace {

void copy_ready_layer(const DrawList& list, const Layer& layer, BlockEntry* directory, TileWriter& writer) {
  const std::size_t pitch = list.ready_pitch();
  const std::uint8_t* plane = list.ready_bytes().data() + layer.first_path;
  for (int channel = 0; channel < layer.channels; ++channel, plane += pitch * list.ready_rows()) {
    for (int top = 0; top < list.height(); top += block_side) {
      for (int left = 0; left < list.width(); left += block_side) {
        std::uint8_t tiles[tiles_across * tiles_across][tile_bytes];
        unsigned present = 0;
        std::size_t count = 0;
        for (int tile = 0; tile < tiles_across * tiles_across; ++tile) {
          const int x = left + tile % tiles_across * tile_side;
          const int y = top + tile / tiles_across * tile_side;
          if (x >= list.width() || y >= list.height()) continue;
          for (int row = 0; row < tile_side; ++row) {
            std::memcpy(&tiles[count][row * tile_side], plane + (y + row) * pitch + x, tile_side);
          }
          present |= 1U << tile;
          ++count;
        }
        *directory++ = {writer.append(tiles, count), static_cast<std::uint16_t>(present), 0};
      }
    }
  }
}

}  // namespace

void CpuPainter::draw(const DrawList& list, BlockEntry* directory, TileWriter& writer) {
  const std::size_t blocks = std::size_t{1} * blocks_in(list.width()) * blocks_in(list.height());
  for (const Layer& layer : list.layers()) {
    BlockEntry* entries = directory + layer.first_channel * blocks;
    if (layer.background == Layer::ready) {
      copy_ready_layer(list, layer, entries, writer);
    } else {
      HWY_DYNAMIC_DISPATCH(draw_layer)(canvas_for(list, layer.background), list, layer, entries, writer);
    }
  }
}

Canvas& CpuPainter::canvas_for(const DrawList& list, Colour background) {
  // One for each background of each stream, and fewer where they are large.
  const std::size_t most_canvases = list.width() * list.height() > 512 * 512 ? 6 : 32;
  const auto found = std::ranges::find_if(canvases_, [&](const Canvas& canvas) {
    return canvas.width == list.width() && canvas.height == list.height() && canvas.background == background;
  });
  if (found != canvases_.end()) {
    canvases_.splice(canvases_.begin(), canvases_, found);
  } else {
    while (canvases_.size() >= most_canvases) canvases_.pop_back();
    canvases_.emplace_front(list.width(), list.height(), background);
  }
  return canvases_.front();
}

}  // namespace rasterfeed
#endif
