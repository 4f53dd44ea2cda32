#pragma once

#include "common/protocol/messages.h"
#include "consumer/dataset/open_source.h"

namespace rasterfeed {

struct Dataset::Impl {
  std::vector<std::shared_ptr<const OpenSource>> sources;
  bool ego = false;
  std::int64_t size = 0;
  std::function<SampleRef(std::int64_t)> unchecked;
  bool ascending = true;  ///< By source, then row.

  /// The first index at or past that row of that source. Only if `ascending`.
  std::int64_t first_from(std::int64_t source, std::uint64_t row) const;
  /// From 0. Throws unless the index lies in the dataset.
  std::int64_t normalised(std::int64_t index) const;
  SampleRef operator[](std::int64_t index) const { return unchecked(normalised(index)); }
};

}  // namespace rasterfeed
