#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rasterfeed {

/// A stored format: docs/store.md specifies it.
struct ResumeState {
  static constexpr int version = 1;

  std::string to_json() const;
  static ResumeState from_json(std::string_view text);

  std::string order;
  std::int64_t samples = 0;
  std::uint64_t seed = 0;
  std::uint64_t epoch = 0;
  std::int64_t position = 0;
};

}  // namespace rasterfeed
