#pragma once

#include "common/config/store_needs.h"
#include "rasterfeed/dataset.h"

namespace rasterfeed {

/// What the Python package needs of a dataset beyond the public API. This header is not installed.
struct RASTERFEED_API DatasetInternals {
  /// It stands for Dataset::unstated_source where the caller gives its own warning.
  static constexpr std::int64_t unstated_without_warning = Dataset::unstated_source + 1;

  static const Dataset::Impl& impl(const Dataset& dataset) { return *dataset.impl_; }
  /// That of its first source, with what was settled on opening it.
  static const Config& config(const Dataset& dataset);
  /// Every frame, or every agent row, of the same list of sources. It opens nothing, so the data is the same too.
  static Dataset all_rows(const Dataset& dataset, bool ego);
  /// The same samples, from sources that have these stores open too. It builds those that are absent.
  static Dataset with_stores(const Dataset& dataset, StoreNeeds needs, const std::function<void()>& while_waiting = {});
  static const Dataset::Impl& impl_of(const Dataset& dataset) { return *dataset.impl_; }
  /// Whether a scene's number alone could mean several scenes.
  static bool joins_different_sources(const Dataset& dataset);
  /// It differs between two datasets that were opened with the same arguments if their data was replaced in between.
  static std::uint64_t data_version(const Dataset& dataset);
  /// It throws if any source was overwritten in place.
  static void require_unchanged(const Dataset& dataset);
};

}  // namespace rasterfeed
