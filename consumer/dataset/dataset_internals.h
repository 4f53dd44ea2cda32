#pragma once

#include <map>

#include "common/config/store_needs.h"
#include "rasterfeed/dataset.h"

namespace rasterfeed {

/// What the Python package needs of a dataset beyond the public API. This header is not installed.
struct RASTERFEED_API DatasetInternals {
  static const Dataset::Impl& impl(const Dataset& dataset) { return *dataset.impl_; }
  /// Every frame, or every agent row, of the same list of sources. No source is opened again, so the data is the same.
  static Dataset all_rows(const Dataset& dataset, bool ego);
  /// The same samples. If they have an axis of agents, it is long enough for any frame of the sources.
  static Dataset with_capacity_for_any_frame(const Dataset& dataset);
  /// The same samples, from sources that have these stores open too. It builds those that are absent.
  static Dataset with_stores(const Dataset& dataset, StoreNeeds needs, const std::function<void()>& while_waiting = {});
  /// Calls `open`, which is to open many datasets on this thread. They then open several times as fast. It returns
  /// the stores that it found. Another process that gives those as `known` gets the same data, even if a source
  /// changed.
  using FoundStores = std::map<std::uint64_t, std::string>;
  static FoundStores open_many(const std::function<void()>& open, FoundStores known);
  /// The config of the first source. All sources have the same keys.
  static Config config(const Dataset& dataset);
  /// Whether a scene's number alone could mean several scenes.
  static bool joins_different_sources(const Dataset& dataset);
  /// Whether the samples have an axis of agents whose length the user did not give.
  static bool chooses_agent_capacity(const Dataset& dataset);
  /// For each listed source, Conventions::follows_l5kit.
  static std::vector<bool> follows_l5kit(const Dataset& dataset);
  /// Two datasets opened with the same arguments have different versions if their data was replaced in between.
  static std::uint64_t data_version(const Dataset& dataset);
  /// Throws if any source was overwritten in place.
  static void require_unchanged(const Dataset& dataset);
};

}  // namespace rasterfeed
