#pragma once

#include "common/store/prepare_request.h"
#include "common/store/store.h"
#include "producer/sources/store/column_writer.h"

namespace rasterfeed {

/// The folder of the mask that l5kit stored in the zarr for this threshold, if there is one.
std::optional<fs::path> find_stored_mask(const fs::path& zarr, double threshold);

/// Writes the rows of l5kit's AgentDataset: by the stored mask, or else by the rules with which l5kit makes one.
void select_agents(const Scenes& scenes, const std::optional<fs::path>& stored_mask, const SelectionRule& rule,
                   ColumnWriter& writer);

}  // namespace rasterfeed
