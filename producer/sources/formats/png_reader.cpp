#include "producer/sources/formats/png_reader.h"

#include <unistd.h>

#include "common/base/fail.h"

namespace rasterfeed {
namespace {

void read_bytes(png_structp png, png_bytep to, std::size_t size) {
  const int file = static_cast<const Descriptor*>(png_get_io_ptr(png))->get();
  for (ssize_t got = 0; size > 0; size -= got, to += got) {
    got = ::read(file, to, size);
    if (got <= 0) png_error(png, got == 0 ? "it ends early" : "reading it failed");
  }
}

void give_up(png_structp png, png_const_charp why) {
  *static_cast<std::string*>(png_get_error_ptr(png)) = why;
  png_longjmp(png, 1);
}

}  // namespace

// libpng reports an error by longjmp, which runs no destructors. So a step must hold no object that has one.
template <typename Step>
void PngReader::guarded(const Step& step) {
  if (setjmp(png_jmpbuf(decoder_.png)) != 0) {
    fail_input("{}: it is not a whole PNG ({}); download or unpack it again, or save it as PNG", path_.string(),
               complaint_);
  }
  step(decoder_.png, decoder_.info);
}

PngReader::PngReader(const fs::path& file) : path_(file), file_(open_for_reading(file)) {
  decoder_.png =
      png_create_read_struct(PNG_LIBPNG_VER_STRING, &complaint_, give_up, [](png_structp, png_const_charp) {});
  decoder_.info = png_create_info_struct(decoder_.png);
  if (decoder_.info == nullptr) throw std::bad_alloc();
  guarded([this](png_structp png, png_infop info) {
    png_set_read_fn(png, &file_, read_bytes);
    png_set_user_limits(png, INT32_MAX, INT32_MAX);
    png_read_info(png, info);
  });
  rows_ = png_get_image_height(decoder_.png, decoder_.info);
  const std::uint64_t columns = png_get_image_width(decoder_.png, decoder_.info);
  if (std::max(rows_, columns) > most_side || rows_ * columns > most_pixels) {
    fail_input("{}: it has {} x {} pixels, and the limits are {} a side and {} in all; crop it", path_.string(),
               columns, rows_, most_side, most_pixels);
  }
  if (png_get_interlace_type(decoder_.png, decoder_.info) != PNG_INTERLACE_NONE) {
    fail_input("{}: it is interlaced, so it cannot be read row by row; save it without interlacing", path_.string());
  }
  row_.resize(columns);
  guarded([](png_structp png, png_infop info) {
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
    png_set_filler(png, 0, PNG_FILLER_AFTER);
    png_read_update_info(png, info);
    if (png_get_rowbytes(png, info) != 4 * std::size_t{png_get_image_width(png, info)})
      png_error(png, "its colour type is unusual");
  });
}

const std::vector<std::uint32_t>& PngReader::next_row() {
  guarded([this](png_structp png, png_infop) { png_read_row(png, reinterpret_cast<png_bytep>(row_.data()), nullptr); });
  return row_;
}

}  // namespace rasterfeed
