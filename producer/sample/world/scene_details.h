#pragma once

#include <algorithm>

#include "common/store/details.h"

namespace rasterfeed {

/// One of the attributes that a source has.
struct AttributeName {
  std::string name;
  AttributeKind kind;
};

/// One attribute's values in one scene. It has none if the scene lacks the attribute.
struct Attribute {
  AttributeKind kind = {};
  std::span<const std::int64_t> values;
};

/// What the source says of one scene beyond what is drawn. Like the structs of arrays.h it owns nothing, and that file
/// explains *starts*. Empty unless the stream needs details. World reads what belongs to agent rows.
struct SceneDetails {
  TrackDetail track(std::uint32_t number) const { return number < tracks.size() ? tracks[number] : TrackDetail{}; }

  /// Null unless the file's state differs from the agent rows: see RawState.
  const RawState* raw_state(std::uint32_t track, std::uint32_t frame) const {
    const auto place = [](const RawState& state) { return std::pair(state.track, state.frame); };
    const auto found = std::ranges::lower_bound(raw_states, std::pair(track, frame), {}, place);
    return found != raw_states.end() && place(*found) == std::pair(track, frame) ? &*found : nullptr;
  }

  std::span<const Signal> signals_in(std::uint64_t frame) const {
    if (frame + 1 >= signal_starts.size()) return {};
    return signals.subspan(signal_starts[frame] - signal_starts[0], signal_starts[frame + 1] - signal_starts[frame]);
  }
  /// What the frame says of the lane or the face with this `Feature::key`, if anything.
  std::optional<SignalState> signal_of(std::uint64_t key, std::uint64_t frame) const {
    for (const Signal& signal : signals_in(frame)) {
      if (signal.light < lights.size() && lights[signal.light].key == key) return signal.state;
    }
    return std::nullopt;
  }
  /// Null unless some frame of the scene has a signal for that feature, even an unknown one.
  const Light* light_of(std::uint64_t key) const {
    const auto found = std::ranges::find(lights, key, &Light::key);
    return found != lights.end() ? &*found : nullptr;
  }

  /// Compares a few short names, which is cheap enough to do once per sample.
  Attribute attribute(std::string_view name) const {
    for (std::size_t block = 0; block < block_attributes.size(); ++block) {
      const AttributeName& known = attributes[block_attributes[block]];
      if (known.name != name) continue;
      return {known.kind,
              values.subspan(value_starts[block] - value_starts[0], value_starts[block + 1] - value_starts[block])};
    }
    return {};
  }

  /// The place of the scene's first agent row among those of its part of the store, as the scene's starts count them.
  std::uint64_t first_row = 0;
  std::uint64_t rows_before_part = 0;  ///< The agent rows of all earlier parts, for messages.
  std::span<const Velocity> velocities;
  std::span<const double> z;
  std::span<const TrackDetail> tracks;
  std::span<const RawState> raw_states;
  std::span<const Light> lights;
  std::span<const std::uint64_t> signal_starts;  ///< For all the scene's frames.
  std::span<const Signal> signals;
  std::span<const AttributeName> attributes;        ///< Those of the whole source.
  std::span<const std::uint32_t> block_attributes;  ///< Places in `attributes`.
  std::span<const std::uint64_t> value_starts;
  std::span<const std::int64_t> values;
  std::span<const StatedLane> routes = {};
};

}  // namespace rasterfeed
