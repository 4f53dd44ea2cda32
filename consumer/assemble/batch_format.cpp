#include "consumer/assemble/batch_format.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "common/base/copy_past_caches.h"
#include "formats/core/formats.h"

namespace rasterfeed {
namespace {

/// Drops the low bits, rounding to nearest and ties to even.
std::uint32_t round_off(std::uint32_t bits, int dropped) {
  return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

/// A model has no use for ids, text or float64 on its device.
bool goes_to_the_device(const Field& field) {
  return field.role != Role::identity && !field.is_text && field.dtype != DType::float64;
}

RecordLayout layout_for(const Config& config, bool ego, const std::vector<std::string>& keys) {
  const Formats formats(config);
  return {formats.fields(), formats.fields().groups_of(formats.fields().wanted(ego, keys))};
}

/// Each array has its own memory, so a user who saves every batch's timestamps does not keep the other arrays alive.
void allocate(Array& array) {
  array.owner = std::shared_ptr<std::uint64_t[]>(new std::uint64_t[array.bytes() / 8 + 1]);
  array.data = array.owner.get();
}

}  // namespace

BatchFormat::BatchFormat(const Config& config, bool ego, const LoaderOptions& options, std::size_t sources)
    : layout(layout_for(config, ego, options.keys)),
      image_dtype(options.image_dtype),
      channels_last(options.channels_last) {
  if (std::ranges::count(std::array{DType::uint8, DType::float16, DType::bfloat16, DType::float32}, image_dtype) == 0) {
    fail_input("the image's dtype must be uint8, float16, bfloat16 or float32");
  }
  for (const std::size_t number : layout.fields.wanted(ego, options.keys, sources > 1)) {
    Field field = layout.fields.all()[number];
    const Device device = goes_to_the_device(field) ? options.device : Device{};
    if (field.origin == Origin::picture) {
      const ImageShape shape{static_cast<int>(field.shape[0]), layout.picture.height, layout.picture.width};
      images_.push_back({entries_.size(), field.first_channel, shape});
      image_bytes += shape.values() * size_of(image_dtype);
      field.dtype = image_dtype;
    } else if (!device.is_cuda()) {
      host_field_bytes += layout.places[number].bytes;
    }
    entries_.push_back({std::move(field), number, layout.places[number], device});
  }
}

StreamSpec BatchFormat::spec_for(std::vector<SourceSpec> sources) const {
  return stream_spec(std::move(sources), layout.groups, draws());
}

Batch BatchFormat::make_batch(std::int64_t size,
                              const std::function<std::shared_ptr<void>(std::size_t)>& take_large) const {
  // From about this size on, the C library gives memory back to the system, and fresh pages are slow.
  constexpr std::size_t large_bytes = 64 << 10;
  Batch batch{size, std::vector<Array>(entries_.size())};
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const Field& field = entries_[i].field;
    Array& array = batch.arrays[i];
    array.key = field.key;
    array.dtype = field.dtype;
    array.device = entries_[i].device;
    array.is_text = field.is_text;
    array.role = field.role;
    array.shape = field.shape;
    array.shape.insert(array.shape.begin(), field.origin == Origin::axis ? size + 1 : size);
    array.strides.assign(array.shape.size(), 1);
    for (std::size_t axis = array.shape.size() - 1; axis > 0; --axis) {
      array.strides[axis - 1] = array.strides[axis] * std::max<std::int64_t>(array.shape[axis], 1);
    }
    if (field.origin == Origin::picture) {
      if (channels_last) array.strides = {array.strides[0], 1, field.shape[2] * field.shape[0], field.shape[0]};
    } else if (array.device.is_cuda() || entries_[i].is_joined()) {
      continue;
    } else if (take_large && array.bytes() >= large_bytes) {
      array.owner = take_large(array.bytes());
      array.data = array.owner.get();
    } else {
      allocate(array);
    }
  }
  return batch;
}

RaggedRows BatchFormat::make_ragged_rows(std::size_t size) const {
  const std::size_t axes = layout.fields.axes().size();
  return {.lengths = std::vector<std::int64_t>(axes * (size + 1)),
          .of_samples = std::vector<std::vector<std::byte>>(axes > 0 ? size : 0)};
}

std::int64_t* BatchFormat::values_of(const Batch& batch, std::string_view key) {
  const auto found = std::ranges::find(batch.arrays, key, &Array::key);
  return found == batch.arrays.end() ? nullptr : static_cast<std::int64_t*>(found->data);
}

void BatchFormat::scatter(const std::byte* record, const Batch& batch, std::size_t row, RaggedRows& ragged) const {
  const std::vector<Fields::Axis>& axes = layout.fields.axes();
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    ragged.lengths[axis * (batch.size + 1) + row] = layout.word_of(axes[axis].field, record);
  }
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const auto& [field, number, place, device] = entries_[i];
    if (field.origin != Origin::record || device.is_cuda()) continue;
    const std::byte* const from = record + (field.ragged ? layout.word_of(number, record) : place.offset);
    if (entries_[i].is_joined()) {
      const std::size_t rows = field.ragged ? layout.word_of(axes[field.ragged.number].field, record) : 1;
      ragged.of_samples[row].insert(ragged.of_samples[row].end(), from, from + rows * place.bytes);
      continue;
    }
    std::byte* const to = static_cast<std::byte*>(batch.arrays[i].data) + row * place.bytes;
    // A batch of large keys does not fit the processor's caches, and would only push all else out of them.
    if (place.bytes >= (16 << 10) && place.bytes * batch.size >= (512 << 10) && batch.size > 1) {
      copy_past_caches(to, from, place.bytes);
      finish_copies();
    } else {
      std::memcpy(to, from, place.bytes);
    }
  }
}

void BatchFormat::join(RaggedRows& ragged, Batch& batch) const {
  const std::size_t size = batch.size;
  ragged.starts.resize(ragged.lengths.size());
  for (std::size_t first = 0; first < ragged.lengths.size(); first += size + 1) {
    std::exclusive_scan(&ragged.lengths[first], &ragged.lengths[first] + size + 1, &ragged.starts[first],
                        std::int64_t{0});
  }
  const auto starts_of = [&](RaggedAxis axis) { return &ragged.starts[axis.number * (size + 1)]; };
  std::vector<std::size_t> read(ragged.of_samples.size());
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const auto& [field, number, place, device] = entries_[i];
    Array& array = batch.arrays[i];
    if (field.origin == Origin::axis && !device.is_cuda())
      std::memcpy(array.data, starts_of(field.ragged), array.bytes());
    if (!entries_[i].is_joined()) continue;
    if (field.ragged) array.shape[0] = starts_of(field.ragged)[size];
    if (device.is_cuda()) continue;
    allocate(array);
    auto* to = static_cast<std::byte*>(array.data);
    for (std::size_t row = 0; row < size; ++row) {
      const std::size_t bytes =
          place.bytes * (field.ragged ? ragged.lengths[field.ragged.number * (size + 1) + row] : 1);
      std::copy_n(ragged.of_samples[row].data() + read[row], bytes, to);
      for (std::int64_t& index : std::span(reinterpret_cast<std::int64_t*>(to), field.indexes ? bytes / 8 : 0)) {
        if (index >= 0) index += starts_of(field.indexes)[row];
      }
      read[row] += bytes;
      to += bytes;
    }
  }
}

std::array<std::uint32_t, 256> value_table(DType dtype) {
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t value = 1; value < table.size(); ++value) {
    // Multiplying by 1/255 in place of dividing would change 126 of the 256 values.
    const auto single = std::bit_cast<std::uint32_t>(static_cast<float>(value) / 255.0F);
    constexpr std::uint32_t half_exponent_shift = (127 - 15) << 23;
    switch (dtype) {
      case DType::uint8: table[value] = value; break;
      case DType::float16: table[value] = round_off(single - half_exponent_shift, 13); break;
      case DType::bfloat16: table[value] = round_off(single, 16); break;
      default: table[value] = single;
    }
  }
  return table;
}

}  // namespace rasterfeed
