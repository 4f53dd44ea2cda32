#pragma once

#include <atomic>
#include <optional>

#include "common/protocol/stream_spec.h"
#include "common/store/details.h"
#include "common/store/lease.h"
#include "common/store/prepare_request.h"
#include "common/store/store.h"
#include "formats/core/formats.h"
#include "rasterfeed/dataset.h"

namespace rasterfeed {

PrepareRequest request_for(const Source& source, const std::optional<SelectionRule>& rule);

/// A source whose stores are built, mapped and leased.
struct OpenSource {
  OpenSource(const Source& source, const std::optional<SelectionRule>& rule, std::uint64_t frame_limit = 0);
  /// The same source with these stores too. Throws if the user's data has changed since `other` was opened.
  OpenSource(const OpenSource& other, StoreNeeds more, const std::function<void()>& while_waiting);
  OpenSource(PrepareRequest wanted, const Config& config, std::uint64_t frame_limit,
             const std::function<void()>& while_waiting);

  /// Throws if the user's data has changed since `other` was opened from the same path.
  void require_data_of(const OpenSource& other) const;
  /// A function that rebuilds what is damaged or gone, and throws if the user's data is no longer the same. It may
  /// outlive this object.
  Rebuild rebuilder(std::function<void()> while_waiting = {}) const;
  /// Whether a renderer could open the store now.
  bool is_valid() const;
  /// Call this when another process has rebuilt the stores, after the cache was deleted.
  void renew_leases() const;
  /// How many frames samples can see of a scene.
  std::int64_t frames_in(std::uint64_t scene) const {
    const std::uint64_t stored = scenes.scene_frames[scene].size();
    return static_cast<std::int64_t>(spec.frame_limit != 0 ? std::min(stored, spec.frame_limit) : stored);
  }
  void read_ahead(std::uint64_t scene) const;

  PrepareRequest request;
  PrepareReply folders;
  std::vector<std::shared_ptr<const Lease>> leases;  ///< Taken before any store is mapped.
  SourceSpec spec;
  Formats formats{spec.config};
  Scenes scenes;
  std::optional<ScenarioColumns> scenarios;  ///< Empty for Lyft.
  std::optional<Maps> scene_maps;            ///< Only where scenes have maps of their own, and those are drawn.
  std::optional<Features> features;          ///< This and the next are open only if the request needs them.
  std::optional<Details> details;
  mutable std::atomic<int> agent_capacity_for_any_frame = 0;  ///< A cached count, or 0.
};

/// Warns once of each of the config's `layers` that this source has nothing for, and of each value that it lacks.
void warn_of_unfilled_layers(const OpenSource& source);

}  // namespace rasterfeed
