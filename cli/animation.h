#pragma once

#include <algorithm>
#include <boost/crc.hpp>
#include <boost/endian/conversion.hpp>
#include <cmath>
#include <cstdint>
#include <string_view>

#include "cli/unfinished_file.h"
#include "common/base/wire.h"

namespace rasterfeed::cli {

/// An animated PNG, joined from plain ones of one size. A viewer that cannot play it shows the first frame.
class Animation {
 public:
  Animation(const fs::path& file, std::uint32_t frames, double seconds_a_frame)
      : file_(file), frames_(frames), milliseconds_(std::lround(std::clamp(seconds_a_frame, 0.02, 60.0) * 1000)) {}

  void add(std::string_view png) {
    constexpr std::size_t signature_bytes = 8;
    const bool is_first = sequence_ == 0;
    if (is_first) file_.append(png.data(), signature_bytes);
    png.remove_prefix(signature_bytes);
    while (!png.empty()) {
      const std::string_view type = png.substr(4, 4);
      const std::string data(
          png.substr(8, boost::endian::big_to_native(wire::decode<std::uint32_t>(png.substr(0, 4)))));
      png.remove_prefix(12 + data.size());
      if (type == "IHDR") {
        if (is_first) write_chunk(type, data);
        if (is_first) write_chunk("acTL", big_endian(frames_) + big_endian(0));
        // The frame's size, a zero offset, its delay as a fraction of a second, and no blending with the previous
        // frame.
        write_chunk("fcTL", big_endian(sequence_++) + data.substr(0, 8) + std::string(8, '\0') +
                                big_endian(milliseconds_ << 16 | 1000) + std::string(2, '\0'));
      } else if (type == "IDAT") {
        write_chunk(is_first ? type : "fdAT", is_first ? data : big_endian(sequence_++) + data);
      }
    }
  }

  void finish() {
    write_chunk("IEND", "");
    file_.finish();
  }

 private:
  static std::string big_endian(std::uint32_t value) { return wire::encode(boost::endian::native_to_big(value)); }

  void write_chunk(std::string_view type, const std::string& data) {
    const std::string body = std::string(type) + data;
    boost::crc_32_type crc;
    crc.process_bytes(body.data(), body.size());
    const std::string chunk = big_endian(data.size()) + body + big_endian(crc.checksum());
    file_.append(chunk.data(), chunk.size());
  }

  UnfinishedFile file_;
  std::uint32_t frames_;
  std::uint32_t milliseconds_;
  std::uint32_t sequence_ = 0;
};

}  // namespace rasterfeed::cli
