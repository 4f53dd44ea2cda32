#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "rasterfeed/config.h"

/// How one sample's scene differs from the stored one. A rollout writes these after its ring's slots, and a
/// perturbation makes them in the renderer. Frames count from the stored scene's first.
namespace rasterfeed {

struct EgoEdit {
  std::uint64_t frame;
  double x, y, yaw;
};

struct AgentRow {
  static constexpr std::uint32_t not_stored = UINT32_MAX;

  double x, y;
  std::array<float, 3> extent;
  float yaw;
  float probability;
  std::uint32_t track;                    ///< Its place among the scene's stored tracks, which the added ones follow.
  std::uint32_t stored_row = not_stored;  ///< The place of its track's row among the frame's stored ones.
  AgentClass agent_class;
  std::uint8_t is_moved = 0;     ///< It differs from that row, and so keeps only its height of what was measured.
  std::uint8_t frames_back = 0;  ///< That row is in the frame so many before this one: see key_frames.h.
};

/// It takes the place of all the frame's stored rows, so moving, adding and removing an agent are all the same edit.
struct EditedFrame {
  std::uint64_t frame;
  std::vector<AgentRow> agents;
};

struct SceneEdits {
  /// The sample sees a scene that has only these frames, and that counts them from 0.
  std::uint64_t first_frame = 0;
  std::uint64_t end_frame = 0;
  std::vector<EgoEdit> ego = {};         ///< By ascending frame. They also move an ego that is a track.
  std::vector<EditedFrame> frames = {};  ///< By ascending frame.
  std::vector<std::uint64_t> added_track_ids = {};
};

}  // namespace rasterfeed
