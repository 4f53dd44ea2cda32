#pragma once

#include <optional>

#include "common/base/matrix.h"
#include "producer/sources/store/json_file.h"

namespace rasterfeed {

/// The matrix under that key, or nothing unless it has four rows of four numbers.
inline std::optional<Matrix<4>> matrix_in(const nlohmann::json& root, const char* key) try {
  const auto rows = root.at(key).get<std::vector<std::vector<double>>>();
  Matrix<4> matrix{};
  for (std::size_t i = 0; i < 4; ++i) {
    if (rows.size() != 4 || rows[i].size() != 4) return std::nullopt;
    std::ranges::copy(rows[i], matrix[i].begin());
  }
  return matrix;
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

}  // namespace rasterfeed
