#pragma once

#include "common/protocol/messages.h"
#include "common/protocol/stream_spec.h"
#include "producer/sample/world/details_reader.h"
#include "producer/sample/world/map_reader.h"
#include "producer/sample/world/subject.h"

namespace rasterfeed {

/// Makes the World of each sample from a source's stores. Nothing else in a renderer opens a store. It checks only the
/// part that the sample can see, so a store may be larger than memory.
class StoreReader {
 public:
  /// `maps` is null if the config draws no map.
  StoreReader(const SourceSpec& source, std::shared_ptr<const MapReader> maps, bool with_image);

  struct Reading {
    World world;
    Focus focus;
  };
  Reading read(SampleRef sample) const;
  const Photo* photo() const { return photo_ ? &*photo_ : nullptr; }

 private:
  SceneArrays arrays_of(std::uint64_t scene, Rows frames) const;

  Scenes scenes_;
  std::optional<ScenarioColumns> scenarios_ = ScenarioColumns::of(scenes_);
  std::shared_ptr<const MapReader> maps_;
  std::optional<FeatureReader> features_;
  std::optional<DetailsReader> details_;
  std::optional<Photo> photo_;
  bool with_image_;
  bool keys_see_agents_;
  std::uint64_t frame_limit_;
  std::uint64_t frames_before_, frames_after_;
  FramesSeen in_image_;
};

}  // namespace rasterfeed
