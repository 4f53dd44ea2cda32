#pragma once

#include <compare>

#include "consumer/dataset/dataset_impl.h"

namespace rasterfeed {

/// Consecutive frames of one scene, which count from its start.
struct SelectedFrames {
  std::uint32_t list_index;
  std::uint64_t scene;
  std::uint64_t first;
  std::uint64_t end;

  auto operator<=>(const SelectedFrames&) const = default;
};

/// Where a dataset lets closed loops drive, in ascending order.
///
/// A scene is selected if it has a sample. A frame of it is *held out* if it had samples, and indices or a mask left
/// out all of them, as a split by time does. A frame that never had one is not held out: most datasets of agents have
/// samples only at a scenario's present frame, and every_nth_frame only thins.
///
/// Indices can thin too, and a random split leaves out frames everywhere. So where most scenes of a source have a lone
/// selected frame, only the frames before a scene's first sample and after its last are held out.
std::vector<SelectedFrames> selected_frames(const Dataset::Impl& dataset);

}  // namespace rasterfeed
