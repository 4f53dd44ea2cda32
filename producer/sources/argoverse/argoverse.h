#pragma once

#include "producer/sources/scenario/scenario_import.h"

/// Argoverse 2 Motion Forecasting: a split's folder of scenario folders, or one of those.
namespace rasterfeed {

/// Such as scenario_ID.parquet.
bool is_scenario_table_name(const std::string& name);
bool is_scenario_folder(const fs::path& folder);

struct ArgoverseSplit {
  explicit ArgoverseSplit(const fs::path& source);

  /// Of every folder's name, and of the files in at most 2,000 of them: a network disk takes minutes to look into all.
  std::uint64_t stamp() const;

  fs::path folder;
  std::vector<std::string> names;  ///< Sorted.
};

std::unique_ptr<ScenarioReader> open_argoverse(const ArgoverseSplit& split, const std::string& python);

}  // namespace rasterfeed
