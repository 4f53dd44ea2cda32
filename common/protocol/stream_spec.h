#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/wire.h"
#include "common/config/config.h"
#include "common/sample/fields.h"
#include "common/sample/tiles.h"
#include "rasterfeed/augmentation.h"

namespace rasterfeed {

using GpuUuid = std::array<std::uint8_t, 16>;

/// The user's own files, for messages. Equal data shares one store, whose manifest may name any copy.
struct SourcePaths {
  std::string scenes = {};
  std::string maps = {};
  std::string satellite = {};

  bool operator==(const SourcePaths&) const = default;
};

/// One recording, and how to draw it.
struct SourceSpec {
  Config config;
  std::string scenes_folder;
  std::string maps_folder;            ///< Empty if the config draws no map.
  std::uint64_t frame_limit = 0;      ///< If not 0, every scene ends after this many frames.
  std::string satellite_folder = {};  ///< Empty if the config draws no satellite image.
  std::uint64_t contents = 0;         ///< A hash of those folders' contents, which detects replaced data.
  SourcePaths paths = {};
  std::string features_folder = {};  ///< This and the next are empty unless the stream needs them.
  std::string details_folder = {};
  std::uint32_t has_nominal_rate = 0;   ///< As in Conventions. A store does not tell which dataset it was made of.
  std::uint32_t reads_agent_paths = 0;  ///< As the config's formats need.

  bool operator==(const SourceSpec&) const = default;
};

/// All that a renderer needs to serve a stream. The sources agree on the shapes of a sample.
struct StreamSpec {
  std::vector<SourceSpec> sources;
  // These three are those of the trainer's RecordLayout.
  Groups groups = 0;
  std::uint64_t layout_digest = 0;
  std::uint64_t record_bytes = 0;
  /// As in SlotLayout, and 0 without ragged keys. The feed raises it when a sample needs more.
  std::uint64_t ragged_room = 0;
  ImageShape picture = {};  ///< Has no channels if no image is wanted.
  Augmentation augment = {};
  GpuUuid device_ring_gpu{};  ///< Where the device ring lies, if the stream has one.
  std::uint64_t device_ring_bytes = 0;
  /// Slots hold packed shapes in place of tiles, and the trainer draws them with CUDA.
  std::uint32_t as_shapes = 0;
  /// For each source of such a stream, where its map's points begin among those that the trainer keeps on the GPU.
  std::vector<std::uint32_t> resident_starts = {};
  static constexpr std::uint32_t not_resident = UINT32_MAX;
  std::uint32_t has_edits = 0;  ///< Set for a rollout's stream.

  bool operator==(const StreamSpec&) const = default;

  SlotLayout slot() const {
    SlotLayout tiles = SlotLayout::of(record_bytes, picture.channels, picture.height, picture.width);
    tiles.ragged_room = ragged_room;
    return as_shapes != 0 ? tiles.for_shapes() : tiles;
  }
  std::optional<std::uint32_t> resident_start(std::size_t source) const {
    const std::uint32_t start = source < resident_starts.size() ? resident_starts[source] : not_resident;
    return start != not_resident ? std::optional(start) : std::nullopt;
  }
};

}  // namespace rasterfeed
