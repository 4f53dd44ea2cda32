#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>

#include "formats/core/formats.h"
#include "producer/sample/layers/layers.h"
#include "producer/sample/world/store_reader.h"

namespace rasterfeed {

/// Turns a stream's samples into records, and into lists of what to draw. Any number of threads may use it at once.
/// It opens a source when a sample first needs it, so its cost follows the data that is read.
class SampleBuilder {
 public:
  /// Copies part of a rollout's encoded edits, starting at offset `at`.
  using ReadEdits = std::function<void(std::size_t at, std::span<char> edits)>;

  explicit SampleBuilder(StreamSpec spec, ReadEdits read_edits = {});

  const StreamSpec& spec() const { return spec_; }
  ImageShape image() const { return image_; }
  const SlotLayout& slot_layout() const { return slot_; }

  /// Writes the record and chooses the shapes. Returns how much of `ragged_room` the sample's ragged rows take, or
  /// throws OutOfRoom. The shape list points into the stores, so it is valid for as long as this builder lives.
  std::size_t build(SampleRef sample, std::byte* record, ShapeList& shapes,
                    std::span<std::byte> ragged_room = {}) const;
  void project(SampleRef sample, const ShapeList& shapes, DrawList& list) const;
  /// Both of those steps.
  void build(SampleRef sample, std::byte* record, DrawList& list, std::span<std::byte> ragged_room = {}) const;

 private:
  struct Source {
    Source(const SourceSpec& spec, std::shared_ptr<const MapReader> maps, ImageShape picture)
        : formats(spec.config),
          reader(spec, std::move(maps), picture.channels > 0),
          layers(spec.config, picture, reader.satellite()) {}

    Formats formats;
    StoreReader reader;
    Layers layers;
  };

  /// The World with the sample's edits or its perturbation. It is valid until this thread's next call.
  StoreReader::Result read(SampleRef sample) const;
  StoreReader::Result read_edited(SampleRef sample) const;
  const Source& source_of(SampleRef sample) const;
  std::shared_ptr<const MapReader> maps_of(const SourceSpec& source) const;

  StreamSpec spec_;
  ReadEdits read_edits_;
  RecordLayout layout_;
  ImageShape image_;
  SlotLayout slot_;

  mutable std::vector<std::atomic<const Source*>> open_;  ///< For each source of the spec. Reading takes no lock.
  mutable std::mutex mutex_;                              ///< Guards the two below.
  mutable std::vector<std::unique_ptr<Source>> sources_;
  mutable std::map<std::string, std::shared_ptr<const MapReader>> maps_;  ///< By folder.
};

}  // namespace rasterfeed
