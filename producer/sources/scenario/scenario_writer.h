#pragma once

#include <map>

#include "producer/sources/scenario/scenario_rows.h"

namespace rasterfeed {

/// Writes what is drawn: `Scenes` and `Maps`.
class ScenarioWriter {
 public:
  ScenarioWriter(ColumnWriter& scenes, ColumnWriter& maps, bool shares_maps);

  void append(const ScenarioRows& rows);

 private:
  void append_scene(const ScenarioRows& rows);

  ColumnWriter& scenes_;
  ColumnWriter& maps_;
  bool shares_maps_;
  std::map<Hash128, std::uint32_t> map_numbers_;
  std::uint32_t map_count_ = 0;
};

/// Writes the rest: `Details` and `Features`. The rows must come from a lossless conversion.
class LosslessWriter {
 public:
  LosslessWriter(ColumnWriter& details, ColumnWriter& features);

  void append(const ScenarioRows& rows);

 private:
  void append_recorded(const ScenarioRows& rows);

  DetailsWriter details_;
  ColumnWriter& recorded_;  ///< The folder of the details.
  ColumnWriter& features_;
  std::map<Hash128, std::uint32_t> map_numbers_;
};

}  // namespace rasterfeed
