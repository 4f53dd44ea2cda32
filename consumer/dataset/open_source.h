#pragma once

#include <optional>

#include "common/protocol/stream_spec.h"
#include "common/store/prepare_request.h"
#include "common/store/store.h"
#include "rasterfeed/dataset.h"

namespace rasterfeed {

/// A source whose store is built and mapped.
struct OpenSource {
  /// Runs rasterfeed-prepare, which finds or builds the store, so that no decoder is linked into the trainer.
  OpenSource(const Source& source, const std::optional<SelectionRule>& rule, std::uint64_t frame_limit = 0);

  /// Builds again what is damaged or gone. It may outlive this object.
  Rebuild rebuilder(std::function<void()> while_waiting = {}) const;
  /// Whether a renderer could open the store now.
  bool is_sound() const;
  void read_ahead(std::uint64_t scene) const;

  PrepareRequest request;
  PrepareReply folders;
  SourceSpec spec;
  Scenes scenes;
  std::optional<ScenarioColumns> scenarios;  ///< Nothing for Lyft.
  std::optional<Maps> scene_maps;            ///< Only where scenes have maps of their own, and those are drawn.
};

}  // namespace rasterfeed
