#pragma once

#include <cstdint>
#include <string_view>

#include "cli/unfinished_file.h"

namespace rasterfeed::cli {

/// An animated PNG, joined from plain ones of one size. A viewer that cannot play it shows the first frame.
class Animation {
 public:
  Animation(const fs::path& file, std::uint32_t frames, double seconds_a_frame);

  void add(std::string_view png);
  void finish();

 private:
  void write_chunk(std::string_view type, const std::string& data);

  UnfinishedFile file_;
  std::uint32_t frames_;
  std::uint32_t milliseconds_;
  std::uint32_t sequence_ = 0;
};

}  // namespace rasterfeed::cli
