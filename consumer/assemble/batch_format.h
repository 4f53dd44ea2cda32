#pragma once

#include "common/protocol/stream_spec.h"
#include "common/sample/record.h"
#include "rasterfeed/loader.h"

namespace rasterfeed {

/// Holds a batch's ragged rows until all its samples have arrived, because only then are the rows' offsets known.
struct RaggedRows {
  /// For each ragged axis, an entry for each sample and one more. Only the axes' lengths are known before the join.
  std::vector<std::int64_t> lengths, starts;
  /// The values of each sample's joined keys that stay on the CPU.
  std::vector<std::shared_ptr<void>> of_samples;
};

/// The arrays that a loader's batches have, and where each comes from.
class BatchFormat {
 public:
  /// `sources` is the number of sources that the dataset lists.
  BatchFormat(const Config& config, bool ego, const LoaderOptions& options, std::size_t sources = 1);

  struct Entry {
    /// Whether the key's position or values in a batch depend on the preceding samples.
    bool is_joined() const { return field.origin == Origin::record && (field.ragged || field.indexes); }

    Field field;
    std::size_t number;  ///< Among the layout's fields.
    RecordLayout::Place place;
    Device device;
  };

  /// An array that holds some of the picture's channels.
  struct Image {
    std::size_t entry;
    int first_channel;
    ImageShape shape;
  };

  using TakeMemory = std::function<std::shared_ptr<void>(std::size_t bytes)>;

  /// The arrays in the order of entries(). Images, ragged arrays and those for a GPU have no memory yet.
  /// Large ones get theirs from `take_large`, if that is given.
  Batch make_batch(std::int64_t size, const TakeMemory& take_large = {}) const;
  RaggedRows make_ragged_rows(std::size_t size) const;

  /// The array of a key that the dataset supplies, for the caller to fill in. Null if the batch lacks the key.
  static std::int64_t* values_of(const Batch& batch, std::string_view key);

  /// Copies the keys that stay on the CPU from a sample's record. Threads may copy different rows at once.
  void scatter(const std::byte* record, const Batch& batch, std::size_t row, RaggedRows& ragged,
               const TakeMemory& take_large = {}) const;
  /// Call this once every row is scattered. It sets the ragged arrays' lengths, and fills those on the CPU.
  /// Further calls do nothing.
  void join(RaggedRows& ragged, Batch& batch, const TakeMemory& take_large = {}) const;

  /// A stream whose slots hold what these batches need.
  StreamSpec spec_for(std::vector<SourceSpec> sources) const;

  const std::vector<Entry>& entries() const { return entries_; }
  const std::vector<Image>& images() const { return images_; }
  bool draws() const { return !images_.empty(); }

  RecordLayout layout;
  std::size_t host_field_bytes = 0;  ///< Of the fields of one sample that stay on the CPU, without the images.
  std::size_t image_bytes = 0;       ///< Of one sample's images.
  DType image_dtype;
  bool channels_last;

 private:
  std::vector<Entry> entries_;
  std::vector<Image> images_;
};

/// A model has no use for ids, text or most float64 keys on its device.
bool goes_to_the_device(const Field& field);

/// What each byte of the picture becomes: 256 values of `dtype`, as their bits.
std::array<std::uint32_t, 256> value_table(DType dtype);

}  // namespace rasterfeed
