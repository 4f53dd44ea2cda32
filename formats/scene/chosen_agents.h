#pragma once

#include "formats/scene/states.h"
#include "producer/sample/world/recorded_reader.h"

namespace rasterfeed::scene {

struct ChosenAgent {
  /// Where there is not room for all, the lower ranks stay.
  enum Rank : std::uint8_t { subject, scored, seen_now, seen_before };

  std::uint32_t track;  ///< As StateReader numbers them.
  std::int64_t id;
  StateRef latest;
  double squared_distance;
  Rank rank;
  bool is_seen_now;
  bool is_target;
  TrackRole role;
};

/// The agents of one sample, in the order of their rows. The choice depends on no frame after the present.
class ChosenAgents {
 public:
  static constexpr std::uint32_t no_row = UINT32_MAX;

  void choose(const View& view, const Settings& settings, const Timeline& timeline, const StateReader& states,
              const RecordedScene& recorded);

  std::span<const ChosenAgent> all() const { return agents_; }
  /// By track.
  std::span<const std::uint32_t> rows() const { return rows_; }

 private:
  void find(const View& view, const Settings& settings, const Timeline& timeline, const StateReader& states,
            const RecordedScene& recorded);

  std::vector<ChosenAgent> agents_;
  std::vector<std::uint32_t> rows_;
};

}  // namespace rasterfeed::scene
