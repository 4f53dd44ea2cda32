#pragma once

#include "common/protocol/messages.h"
#include "common/protocol/stream_spec.h"
#include "producer/sample/world/details_reader.h"
#include "producer/sample/world/map_reader.h"
#include "producer/sample/world/recorded_reader.h"
#include "producer/sample/world/subject.h"

namespace rasterfeed {

/// Makes the World of each sample from a source's stores. Nothing else in a renderer opens a store. It checks only the
/// part that the sample can see, so a store may be larger than memory.
class StoreReader {
 public:
  /// `maps` is null if the config draws no map.
  StoreReader(const SourceSpec& source, std::shared_ptr<const MapReader> maps, bool with_image, Rebuild rebuild = {});
  StoreReader(const StoreReader&) = delete;  // Its Worlds point to it.

  struct Result {
    World world;
    Focus focus;
    /// The last key frame up to the focus. The World also holds the frame before it.
    std::uint64_t key_frame = 0;
  };
  /// A sample with edits names a frame, and the caller finds its subject once the edits are applied.
  Result read(SampleRef sample) const;
  /// The World of a frame row, with the agents and lights of these frames around it.
  World world_around(std::uint64_t frame_row, FramesSeen seen) const;
  /// The agents of consecutive frame rows.
  Agents agents_of(Rows frame_rows) const;
  /// The frame rows of its scene from which a sample's route is made. They are all that are not cut off, unless the
  /// scene lasts for minutes.
  Rows frames_for_route(std::uint64_t frame_row) const;
  /// The World of consecutive frame rows of one scene, without a map.
  World recording(Rows frame_rows) const;
  /// No other reader of this process has this number, so it serves as a cache key.
  std::uint64_t serial() const { return serial_; }
  /// The most frames around a frame row that any sample of it can see.
  FramesSeen frames_seen(std::uint64_t frame_row) const;
  const SatelliteImage* satellite() const { return satellite_ ? &*satellite_ : nullptr; }

  // These four are empty where the source has none.
  RecordedScene recorded(std::uint64_t scene) const { return recorded_ ? recorded_->read(scene) : RecordedScene{}; }
  std::string_view track_name(std::uint64_t scene, std::uint32_t track) const;
  std::string_view track_type(std::uint64_t scene, std::uint32_t track) const;
  /// The text of a scene's attribute.
  std::string_view word_of(std::uint64_t scene, const Attribute& attribute) const;

 private:
  std::optional<std::uint64_t> named_track(std::uint64_t scene, std::uint32_t track) const;
  FramesSeen frames_in_seconds(Place place) const;
  std::uint64_t frames_since_key_frame(Place place) const;
  World world_at(Place place, FramesSeen seen) const;
  std::optional<std::span<const EntryVelocity>> entry_velocities_of(std::uint64_t scene) const;
  SceneArrays arrays_of(std::uint64_t scene, Rows frames) const;

  Scenes scenes_;
  std::optional<ScenarioColumns> scenarios_ = ScenarioColumns::of(scenes_);
  std::shared_ptr<const MapReader> maps_;
  std::optional<FeatureReader> features_;
  std::optional<DetailsReader> details_;
  std::optional<RecordedReader> recorded_;
  std::optional<SatelliteImage> satellite_;
  std::uint64_t frame_limit_;
  FramesSeen ego_frames_, agent_frames_;
  SecondsSeen seconds_seen_;
  double step_time_;
  std::uint64_t serial_;
};

}  // namespace rasterfeed
