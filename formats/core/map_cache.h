#pragma once

#include <algorithm>
#include <array>

#include "producer/sample/world/feature_map.h"

namespace rasterfeed {

/// Caches what one thread has derived from a few maps. The smallest map is evicted for a new one, so that a city's
/// stays while the small maps of other scenes come and go.
template <typename Settings, typename Derived>
class MapCache {
 public:
  /// On a cache miss, calls `derive(Derived&)`, which must overwrite the evicted map's value that it receives.
  template <typename Derive>
  Derived& find(const FeatureMap& map, const Settings& settings, const Derive& derive) {
    for (Entry& entry : entries_) {
      if (map.identity != 0 && entry.identity == map.identity && entry.settings == settings) return entry.derived;
    }
    Entry& entry = *std::ranges::min_element(entries_, {}, &Entry::worth);
    entry.identity = entry.worth = 0;  // In case derive() throws.
    derive(entry.derived);
    entry.identity = map.identity;
    entry.settings = settings;
    // Small maps all share one entry, whose memory then stays in the processor's cache.
    constexpr std::size_t least_features = 2000;
    entry.worth = map.identity != 0 && map.size() >= least_features ? map.size() : 0;
    return entry.derived;
  }

 private:
  struct Entry {
    std::uint64_t identity = 0;
    std::size_t worth = 0;
    Settings settings{};
    Derived derived;
  };

  std::array<Entry, 8> entries_;
};

}  // namespace rasterfeed
