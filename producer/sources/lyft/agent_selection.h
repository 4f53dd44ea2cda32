#pragma once

#include "common/store/prepare_request.h"
#include "common/store/store.h"
#include "producer/sources/store/column_writer.h"

namespace rasterfeed {

/// For how many frames before and after an agent row its track passes l5kit's checks.
struct Reach {
  std::int32_t past = 0;
  std::int32_t future = 0;
};

/// One of the masks that l5kit stored in a zarr, as a prepared dataset holds it.
struct Mask {
  static constexpr std::string_view kind = "mask";
  explicit Mask(const fs::path& path) : folder(path, kind) {}

  ColumnFolder folder;
  Column<Reach> agent_reach{folder.open<Reach>("agent_reach")};
};

/// The folders of the masks that l5kit stored in the zarr, by their thresholds.
std::map<double, fs::path> find_stored_masks(const fs::path& zarr);

void convert_mask(const fs::path& stored_mask, ColumnWriter& writer);

/// Writes the rows of l5kit's AgentDataset: by the stored mask, or else by the rules with which l5kit makes one.
/// The mask is its folder in the zarr, or a prepared dataset's file.
void select_agents(const Scenes& scenes, const std::optional<fs::path>& stored_mask, const SelectionRule& rule,
                   ColumnWriter& writer);

}  // namespace rasterfeed
