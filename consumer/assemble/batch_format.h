#pragma once

#include "common/protocol/stream_spec.h"
#include "rasterfeed/loader.h"

namespace rasterfeed {

/// The arrays that a loader's batches have, and where each comes from.
class BatchFormat {
 public:
  /// `sources` counts those that the dataset lists.
  BatchFormat(const Config& config, bool ego, const LoaderOptions& options, std::size_t sources = 1);

  struct Entry {
    Field field;
    Device device;
  };

  /// An array that holds some of the picture's channels.
  struct Image {
    std::size_t entry;
    int first_channel;
    ImageShape shape;
  };

  /// The arrays in the order of entries(). Those of fields on the CPU have memory; the others have none yet.
  /// Large ones get theirs from `take_large`, if that is given.
  Batch make_batch(std::int64_t size, const std::function<std::shared_ptr<void>(std::size_t)>& take_large = {}) const;

  /// A key that the dataset knows, for the caller to fill in. Null if the batch lacks it.
  static std::int64_t* values_of(const Batch& batch, std::string_view key);

  /// Copies the fields that stay on the CPU from a sample's record.
  void scatter(const std::byte* record, const Batch& batch, std::size_t row) const;

  const std::vector<Entry>& entries() const { return entries_; }
  const std::vector<Image>& images() const { return images_; }
  bool draws() const { return !images_.empty(); }

  Parts parts;  ///< Those that the records must hold: see SampleSchema.
  std::size_t record_bytes = 0;
  std::size_t host_field_bytes = 0;  ///< Of the fields of one sample that stay on the CPU, without the images.
  std::size_t image_bytes = 0;       ///< Of one sample's images.
  ImageShape picture;
  DType image_dtype;
  bool channels_last;

 private:
  std::vector<Entry> entries_;
  std::vector<Image> images_;
};

/// What each byte of the picture becomes: 256 values of `dtype`, as their bits.
std::array<std::uint32_t, 256> value_table(DType dtype);

}  // namespace rasterfeed
