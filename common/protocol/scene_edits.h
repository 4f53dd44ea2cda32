#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "rasterfeed/config.h"

/// How one sample's scene differs from the stored one. A rollout writes EpisodeEdits after its ring's slots. The
/// renderer makes SceneEdits of those, or of a perturbation. Frames count from the stored scene's first.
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
  std::uint32_t track;                    ///< An index into the scene's stored tracks, followed by the added ones.
  std::uint32_t stored_row = not_stored;  ///< The index of this track's row among the frame's stored rows.
  AgentClass agent_class;
  std::uint8_t is_moved = 0;     ///< Differs from the stored row, so of its measurements only the height applies.
  std::uint8_t frames_back = 0;  ///< The stored row lies this many frames earlier: see key_frames.h.
};

/// Replaces all of a frame's stored rows, so moving, adding and removing an agent are all the same edit.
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

/// Only what differs from a frame's stored rows.
struct ChangedFrame {
  std::uint64_t frame;
  /// At most one for each track. It takes the place of its stored row, or else follows the frame's other rows.
  std::vector<AgentRow> rows = {};
  std::vector<std::uint32_t> removed_tracks = {};  ///< Ascending. Their stored rows are gone.
};

/// As SceneEdits, but its size follows the number of agents that were moved, and not the size of the scene.
struct EpisodeEdits {
  std::uint64_t first_frame = 0;
  std::uint64_t end_frame = 0;
  std::vector<EgoEdit> ego = {};
  std::vector<ChangedFrame> frames = {};
  std::vector<std::uint64_t> added_track_ids = {};
  /// Ascending. Unless it is empty, the stored rows of all other tracks are gone from every frame.
  std::vector<std::uint32_t> kept_tracks = {};
};

}  // namespace rasterfeed
