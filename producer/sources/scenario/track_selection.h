#pragma once

#include "common/store/prepare_request.h"
#include "common/store/store.h"
#include "producer/sources/store/column_writer.h"

namespace rasterfeed {

/// Writes the rows of an AgentDataset of scenarios. It chooses tracks by their role, at the present frame or every
/// frame.
void select_tracks(const Scenes& scenes, const SelectionRule& rule, ColumnWriter& writer);

}  // namespace rasterfeed
