#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace rasterfeed {

/// Which of a split's numbered shards a source holds. Empty if the files' names state no total.
struct ShardSet {
  std::string split;  ///< A pattern for the names of all its shards, such as validation.tfrecord-*-of-00150.
  std::uint32_t total = 0;
  std::vector<std::uint32_t> numbers;  ///< In rising order.
};

}  // namespace rasterfeed
