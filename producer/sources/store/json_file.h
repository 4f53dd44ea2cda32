#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/base/fail.h"
#include "common/os/files.h"

namespace rasterfeed {

/// A user's small JSON file, within the limits of size and nesting.
inline nlohmann::json read_json(const fs::path& file) {
  static constexpr int most_nesting = 64;
  const auto limit_nesting = [&file](int depth, nlohmann::json::parse_event_t, nlohmann::json&) {
    if (depth > most_nesting) fail_input("{}: it is nested more than {} deep; restore it", file.string(), most_nesting);
    return true;
  };
  const std::string text = read_file(file, 1 << 20);
  try {
    return nlohmann::json::parse(text, limit_nesting);
  } catch (const nlohmann::json::parse_error& error) {
    const std::size_t at = std::clamp<std::size_t>(error.byte, 1, text.size() + 1) - 1;
    fail_input("{}: it is cut or not JSON: line {} has {}; correct that, or download or unpack it again", file.string(),
               std::count(text.begin(), text.begin() + at, '\n') + 1,
               at == text.size() ? "an early end" : fmt::format("an unexpected '{}'", text.substr(at, 1)));
  } catch (const nlohmann::json::out_of_range&) {
    fail_input("{}: it holds a number too large for a float; download or unpack it again", file.string());
  }
}

}  // namespace rasterfeed
