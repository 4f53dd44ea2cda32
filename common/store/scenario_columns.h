#pragma once

#include <cmath>

#include "common/store/store.h"

/// What a store of scenarios has beyond a Lyft zarr's. Each member is the column of that name.
namespace rasterfeed {

/// In rising order: a focal track is scored too.
enum class TrackRole : std::uint8_t { context, scored, focal };

inline constexpr std::uint32_t no_frame = 0xffffffff;

/// As the source measured it, in world axes and metres per second. NaN where it has none.
struct Velocity {
  float x = NAN, y = NAN;
};

/// The measured velocity of an agent that was absent from the previous frame. It cannot be derived from positions, so
/// it is stored with the scenes, where every sample can read it without opening the details.
struct EntryVelocity {
  std::uint32_t row;  ///< Among its scene's agent rows.
  Velocity velocity;
};

/// Strings: the column NAME holds offsets into the bytes of NAME_text.
class Texts {
 public:
  Texts(const ColumnFolder& folder, const std::string& name)
      : offsets_(folder.open<std::uint64_t>(name)), bytes_(folder.open<char>(name + "_text")) {}

  std::uint64_t size() const { return offsets_.size(); }
  std::string_view view(std::uint64_t row) const {
    const auto bytes = bytes_.rows(offsets_[row]);
    return {bytes.data(), bytes.size()};
  }
  std::string operator[](std::uint64_t row) const { return std::string(view(row)); }

 private:
  Offsets offsets_;
  Column<char> bytes_;
};

struct ScenarioColumns {
  static std::optional<ScenarioColumns> of(const Scenes& scenes) {
    if (!scenes.folder.open_if_present<std::uint32_t>("scene_present")) return std::nullopt;
    return ScenarioColumns(scenes.folder);
  }
  explicit ScenarioColumns(const ColumnFolder& folder)
      : scene_name(folder, "scene_name"),
        scene_present(folder.open<std::uint32_t>("scene_present")),
        track_name(folder, "track_name"),
        track_role(folder.open<TrackRole>("track_role")),
        skipped_error(folder, "skipped_error"),
        scene_key_step(folder.open_if_present<std::uint8_t>("scene_key_step")),
        scene_entries(folder.open_if_present<std::uint64_t, Offsets>("scene_entries")),
        entry_velocity(folder.open_if_present<EntryVelocity>("entry_velocity")) {}

  Texts scene_name;
  Column<std::uint32_t> scene_present;  ///< The last frame of the past, within its scene, or `no_frame`.
  Texts track_name;
  Column<TrackRole> track_role;
  Texts skipped_error;  ///< For each broken scenario that the import left out, the end of a message.
  // A user's own logs may lack the next three columns. Frames whose numbers are multiples of this are *key frames*. The
  // others' states are interpolated between them.
  std::optional<Column<std::uint8_t>> scene_key_step;
  std::optional<Offsets> scene_entries;
  std::optional<Column<EntryVelocity>> entry_velocity;
};

}  // namespace rasterfeed
