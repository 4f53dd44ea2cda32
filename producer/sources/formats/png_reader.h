#pragma once

#include <png.h>

#include <vector>

#include "common/os/files.h"

namespace rasterfeed {

/// A PNG, a row at a time, as OpenCV's imread gives it: eight bits of red, green and blue, with no gamma or alpha.
class PngReader {
 public:
  static constexpr std::uint64_t most_side = 1 << 18;
  static constexpr std::uint64_t most_pixels = 1ULL << 34;

  explicit PngReader(const fs::path& file);

  std::uint64_t rows() const { return rows_; }
  std::uint64_t columns() const { return row_.size(); }
  /// 0x00BBGGRR.
  const std::vector<std::uint32_t>& next_row();

 private:
  struct Decoder {
    ~Decoder() { png_destroy_read_struct(&png, &info, nullptr); }
    png_structp png = nullptr;
    png_infop info = nullptr;
  };

  template <typename Step>
  void guarded(const Step& step);

  fs::path path_;
  Descriptor file_;
  Decoder decoder_;
  std::string complaint_;
  std::uint64_t rows_ = 0;
  std::vector<std::uint32_t> row_;
};

}  // namespace rasterfeed
