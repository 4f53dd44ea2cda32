#pragma once

#include <algorithm>
#include <cstring>
#include <span>

#include "common/config/image_layers.h"
#include "common/sample/fields.h"
#include "rasterfeed/error.h"

namespace rasterfeed {

/// Where a stream's keys lie in a *record*, which is one sample's values in one block of bytes. Only the wanted groups
/// are in it, so whoever writes a record and whoever reads it must name the same groups.
///
/// All of a stream's records have one size. So the rows of ragged keys lie elsewhere in the slot, and the record holds
/// how far from its own start they begin.
struct RecordLayout {
  struct Place {
    static constexpr std::size_t absent = SIZE_MAX;
    std::size_t offset = absent;
    std::size_t bytes = 0;  ///< The size of one sample's values, or of one row of a ragged key.
  };

  /// Refuses a sample that is too large.
  RecordLayout(const Fields& fields, Groups groups);

  bool has(int group) const { return (groups >> group & 1) != 0; }

  /// The length of a sample's ragged axis, or the distance in bytes to the rows of its ragged key.
  std::uint32_t word_of(std::size_t field, const std::byte* record) const {
    std::uint32_t word = 0;
    std::memcpy(&word, record + places[field].offset, sizeof word);
    return word;
  }

  Fields fields;
  Groups groups;
  std::vector<Place> places;          ///< One for each field.
  std::size_t record_bytes = 0;       ///< A multiple of 64.
  std::size_t zeroed_bytes = 0;       ///< The keys that are written whole come after these.
  std::size_t most_ragged_bytes = 0;  ///< Of a sample whose every axis is at its limit.
  ImageShape picture;                 ///< All the channels up to the last one that is wanted.
  /// A hash of the members above, so that a renderer of another build cannot fill records of another layout.
  std::uint64_t digest = 0;
};

/// A sample's ragged rows outgrew the room that its record was given. The sample must be written again, with more.
struct OutOfRoom : Error {
  explicit OutOfRoom(std::size_t needed) : Error(ErrorKind::internal, "a sample outgrew its slot"), needed(needed) {}
  /// More than is needed so far, because further axes may follow, and other samples may be larger still.
  std::size_t room_to_try() const;

  std::size_t needed;
};

/// One sample's record, for writing. Every value starts as zero.
class Record {
 public:
  /// `ragged_room` lies after the record.
  Record(const RecordLayout& layout, std::byte* bytes, std::span<std::byte> ragged_room = {})
      : layout_(layout), places_(layout.places.data()), bytes_(bytes), ragged_room_(ragged_room) {
    std::fill_n(bytes, layout.zeroed_bytes, std::byte{0});
  }

  bool has(const Fields::Group& group) const { return layout_.has(group.number()); }

  /// Only for a key whose group the record has.
  template <typename Value>
  Value* values(Key<Value> key) const {
    const std::size_t offset = places_[key.field].offset;
    if (offset == RecordLayout::Place::absent) [[unlikely]]
      refuse(key.field, "test record.has() for its group");
    return reinterpret_cast<Value*>(bytes_ + offset);
  }

  /// Sets an axis's length and allocates the rows of its keys. Call it once per sample. Until then the length is 0.
  /// It throws OutOfRoom if the rows do not fit, which a format must not catch.
  void resize(RaggedAxis axis, std::size_t length);
  template <typename Value>
  Value* values(RaggedKey<Value> key) const {
    const std::uint32_t distance = *values(Key<std::uint32_t>{key.field});
    if (distance == 0) [[unlikely]]
      refuse(key.field, "call record.resize() for its axis");
    return reinterpret_cast<Value*>(bytes_ + distance);
  }
  /// Refuses an index beyond its axis, which in a batch would name a row of another sample.
  void check_indices() const;
  /// How much of the room the ragged rows take.
  std::size_t ragged_bytes() const { return ragged_bytes_; }

 private:
  [[noreturn]] void refuse(std::size_t field, const char* fix) const;

  const RecordLayout& layout_;
  const RecordLayout::Place* places_;
  std::byte* bytes_;
  std::span<std::byte> ragged_room_;
  std::size_t ragged_bytes_ = 0;
};

}  // namespace rasterfeed
