#pragma once

#include <map>

#include "producer/sources/scenario/scenario_rows.h"

namespace rasterfeed {

/// Gives equal maps one number.
class MapNumbers {
 public:
  struct Found {
    std::uint32_t number;
    bool is_new;
  };
  Found find(const Hash128& hash);
  /// After this, a map that was seen before is new again.
  void forget() { numbers_.clear(); }

 private:
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint32_t> numbers_;
  std::uint32_t count_ = 0;
};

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
  MapNumbers map_numbers_;
  Hash128 last_map_;
};

/// Writes the rest: `Details` and `Features`. The rows must come from a lossless conversion.
class LosslessWriter {
 public:
  LosslessWriter(ColumnWriter& details, ColumnWriter& features);

  void append(const ScenarioRows& rows);

 private:
  DetailsWriter details_;
  ColumnWriter& recorded_;  ///< The folder of the details.
  ColumnWriter& features_;
  MapNumbers map_numbers_;
};

}  // namespace rasterfeed
