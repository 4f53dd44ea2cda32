#include "producer/sample/world/recorded_reader.h"

#include <algorithm>

namespace rasterfeed {

std::span<const RawState> RecordedScene::states_of(std::uint32_t track) const {
  return {std::ranges::lower_bound(states, track, {}, &RawState::track),
          std::ranges::upper_bound(states, track, {}, &RawState::track)};
}

const RawState* RecordedScene::state(std::uint32_t track, std::uint64_t frame) const {
  const std::span<const RawState> own = states_of(track);
  const auto found = std::ranges::lower_bound(own, frame, {}, &RawState::frame);
  return found != own.end() && found->frame == frame ? &*found : nullptr;
}

const RecordedFeature* RecordedScene::feature(std::uint32_t place) const {
  const auto found = std::ranges::lower_bound(features, place, {}, &RecordedFeature::place);
  return found != features.end() && found->place == place ? &*found : nullptr;
}

RecordedScene RecordedReader::read(std::uint64_t scene) const {
  // Waymo's importer keeps its states in the other column, because MTR's samples show them.
  const std::span<const RawState> states = states_.of(scene);
  return {states.empty() ? details_.raw_state.rows(details_.scene_raw_states[scene]) : states, features_.of(scene),
          tracks_.of(scene)};
}

}  // namespace rasterfeed
