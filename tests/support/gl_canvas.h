#pragma once

#include <span>

#include "producer/gl/context.h"
#include "producer/gl/list_upload.h"
#include "producer/gl/painter.h"
#include "tests/support/pictures.h"

namespace rasterfeed::test {

/// Draws pictures with the shader, on a GPU or in software.
class GlCanvas {
 public:
  explicit GlCanvas(const std::optional<GpuUuid>& gpu) : context_(gpu), painter_(!gpu) {}

  /// As one job, into a slot with room for this many worst-case samples. Gives those that were reported whole.
  std::vector<Bytes> paint(std::span<const Picture> pictures, std::size_t room) {
    const ImageShape shape = pictures[0].shape();
    const std::size_t count = pictures.size();
    gl::Dispatch dispatch{shape, SlotLayout::of(64, shape.channels, shape.height, shape.width), count, count};
    for (bool fits = false; !fits;) {
      workspace_.reserve_upload(dispatch.list_bytes);
      gl::ListUpload upload(workspace_.upload_memory(), count);
      for (std::size_t i = 0; i < count; ++i) upload.add(i, pictures[i].draw_list());
      dispatch.layers = upload.layers();
      dispatch.list_bytes = upload.needed();
      fits = upload.fits();
    }
    std::vector<std::byte> slot(dispatch.layout.tiles_at(count) + room * dispatch.layout.most_tile_bytes,
                                std::byte{0xa5});
    const gl::Buffer buffer = gl::Buffer::on_device(slot.size(), slot.data());
    dispatch.slot = &buffer;
    dispatch.slot_bytes = slot.size();
    painter_.start(workspace_, dispatch);
    const gl::Painted painted = painter_.finish(workspace_, dispatch, UINT64_MAX).value();
    buffer.read(0, painted.bytes, slot.data());
    std::vector<Bytes> images(painted.samples);
    for (std::size_t i = 0; i < images.size(); ++i) {
      images[i] = unpack(shape, slot.data(), &slot[dispatch.layout.directory_at(count, i)]);
    }
    return images;
  }

  ::testing::AssertionResult matches(std::span<const Picture> pictures, Bytes (*reference)(const Picture&)) {
    const std::vector<Bytes> images = paint(pictures, pictures.size());
    if (images.size() != pictures.size()) return ::testing::AssertionFailure() << images.size() << " were drawn";
    for (std::size_t i = 0; i < images.size(); ++i) {
      auto same = same_image(pictures[i].shape(), images[i], reference(pictures[i]));
      if (!same) return same << ", in picture " << i;
    }
    return ::testing::AssertionSuccess();
  }

 private:
  gl::Context context_;
  gl::Painter painter_;
  gl::Workspace workspace_;
};

}  // namespace rasterfeed::test
