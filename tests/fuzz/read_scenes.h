#pragma once

#include "producer/sources/lyft/agent_selection.h"
#include "producer/sources/store/folder_writer.h"
#include "tests/fuzz/harness.h"

namespace rasterfeed::fuzz {

/// Asks of a store what datasets and samples ask.
inline void read_scenes(const fs::path& folder) {
  const Scenes scenes(folder);
  for (std::uint64_t row = 0; row < scenes.agent_yaw.size(); ++row) {
    scenes.track_id_of(scenes.place_of_agent(row).scene, row);
  }
  for (std::uint64_t frame = 0; frame < scenes.frame_ego.size(); ++frame) {
    const Place place = scenes.place_of_frame(frame);
    const Rows faces = scenes.frame_faces[frame];
    scenes.active_face.rows(faces.begin, faces.end);
    scenes.advise(Paging::read_ahead, place.scene);
    [[maybe_unused]] volatile const char letter = scenes.scene_host[place.scene].back();
  }
  static const fs::path selection = scratch("selection");
  for (const std::uint64_t chop_frames : {0, 1}) {
    FolderWriter writer(selection, Selection::kind, "");
    select_agents(scenes, std::nullopt, {.chop_frames = chop_frames}, writer);
  }
}

}  // namespace rasterfeed::fuzz
