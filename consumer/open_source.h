#pragma once

#include <optional>

#include "common/feed/stream_spec.h"
#include "common/store/prepare_request.h"
#include "common/store/store.h"
#include "rasterfeed/dataset.h"

namespace rasterfeed {

/// A source whose store is built and mapped.
struct OpenSource {
  /// Runs rasterfeed-prepare, which finds or builds the store, so that no decoder is linked into the trainer.
  OpenSource(const Source& source, const std::optional<SelectionRule>& rule, std::uint64_t frame_limit = 0);

  PrepareReply folders;
  SourceSpec spec;
  Scenes scenes;
  std::optional<ScenarioColumns> scenarios;  ///< Nothing for Lyft.
};

}  // namespace rasterfeed
