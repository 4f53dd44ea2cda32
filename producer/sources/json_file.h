#pragma once

#include <nlohmann/json.hpp>

#include "common/fail.h"
#include "common/os/files.h"

namespace rasterfeed {

/// A user's small JSON file, within the limits of size and nesting.
inline nlohmann::json read_json(const fs::path& file) {
  static constexpr int most_nesting = 64;
  const auto limit_nesting = [&file](int depth, nlohmann::json::parse_event_t, nlohmann::json&) {
    if (depth > most_nesting) fail_input("{}: it is nested more than {} deep; restore it", file.string(), most_nesting);
    return true;
  };
  try {
    return nlohmann::json::parse(read_file(file, 1 << 20), limit_nesting);
  } catch (const nlohmann::json::parse_error& error) {
    fail_input("{}: it is cut or not JSON, at byte {}; download or unpack it again", file.string(), error.byte);
  } catch (const nlohmann::json::out_of_range&) {
    fail_input("{}: it holds a number too large for a float; download or unpack it again", file.string());
  }
}

}  // namespace rasterfeed
