#pragma once

#include <optional>
#include <span>

#include "common/store/recorded.h"

namespace rasterfeed {

/// What one scene's file said where the importer corrected it or left it out. It is no part of a World, since some of
/// it leaks later frames.
struct RecordedScene {
  /// By frame.
  std::span<const RawState> states_of(std::uint32_t track) const;
  // These two are null where the store holds the file's own values.
  const RawState* state(std::uint32_t track, std::uint64_t frame) const;
  const RecordedFeature* feature(std::uint32_t place) const;

  std::span<const RawState> states;
  std::span<const RecordedFeature> features;
  std::span<const RecordedTrack> tracks;
};

class RecordedReader {
 public:
  explicit RecordedReader(const Details& details) : details_(details) {}

  RecordedScene read(std::uint64_t scene) const;

 private:
  /// Own logs and Lyft's stores may lack these columns.
  template <typename Row>
  struct Runs {
    Runs(const ColumnFolder& folder, const std::string& name)
        : starts(folder.open_if_present<std::uint64_t, Offsets>("scene_" + name + "s")),
          rows(folder.open_if_present<Row>(name)) {}

    std::span<const Row> of(std::uint64_t scene) const {
      return starts && rows ? rows->rows((*starts)[scene]) : std::span<const Row>();
    }

    std::optional<Offsets> starts;
    std::optional<Column<Row>> rows;
  };

  const Details& details_;
  Runs<RawState> states_{details_.folder, "recorded_state"};
  Runs<RecordedFeature> features_{details_.folder, "recorded_feature"};
  Runs<RecordedTrack> tracks_{details_.folder, "recorded_track"};
};

}  // namespace rasterfeed
