#include "producer/sample/world/details_reader.h"

namespace rasterfeed {

DetailsReader::DetailsReader(const fs::path& folder) : details_(folder) {
  for (std::uint64_t i = 0; i < details_.attribute_name.size(); ++i) {
    attributes_.push_back({details_.attribute_name[i], details_.attribute_kind[i]});
  }
}

SceneDetails DetailsReader::read(const Scenes& scenes, std::uint64_t scene) const {
  const Rows agents = scenes.scene_agents[scene];
  const Rows blocks = details_.scene_blocks[scene];
  const auto signal_starts = details_.frame_signals.starts(scenes.scene_frames[scene]);
  const auto value_starts = details_.block_values.starts(blocks);
  const auto block_attributes = details_.block_attribute.rows(blocks);
  for (const std::uint32_t attribute : block_attributes) {
    if (attribute >= attributes_.size()) details_.block_attribute.damaged("it names an attribute that is not there");
  }
  return {.velocities = details_.agent_velocity.rows(agents),
          .z = details_.agent_z ? details_.agent_z->rows(agents) : std::span<const double>(),
          .tracks = details_.track_detail.rows(scenes.scene_tracks[scene]),
          .raw_states = details_.raw_state.rows(details_.scene_raw_states[scene]),
          .lights = details_.light.rows(details_.scene_lights[scene]),
          .signal_starts = signal_starts,
          .signals = details_.signal.rows_for(signal_starts),
          .attributes = attributes_,
          .block_attributes = block_attributes,
          .value_starts = value_starts,
          .values = details_.value.rows_for(value_starts),
          .routes = details_.scene_route_lanes && details_.route_lane
                        ? details_.route_lane->rows((*details_.scene_route_lanes)[scene])
                        : std::span<const StatedLane>()};
}

}  // namespace rasterfeed
