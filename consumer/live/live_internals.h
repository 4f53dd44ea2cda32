#pragma once

#include "rasterfeed/live.h"

namespace rasterfeed {

/// What the Python module needs beyond the public API. This header is not installed.
struct RASTERFEED_API LiveInternals {
  /// Takes a list of MapFeature in wire form, which can express everything that a user's own logs can.
  static LiveSampler on_encoded_map(const Config& config, std::string_view features, const LiveOptions& options);

  /// As LiveSampler::sample(), for frames that are not contiguous in memory. If `centre` is given, the one sample is
  /// centred on that, which need not be in any frame, as in l5kit's rasterize(). That also lets a frame repeat a track.
  static Batch sample(const LiveSampler& sampler, std::span<const LiveFrame* const> frames,
                      std::span<const std::int64_t> track_ids, const Agent* centre = nullptr,
                      bool tracks_may_repeat = false);
};

}  // namespace rasterfeed
