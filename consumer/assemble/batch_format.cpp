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

RecordLayout layout_for(const Config& config, bool ego, const std::vector<std::string>& keys) {
  const Formats formats(config);
  return {formats.fields(), formats.fields().groups_of(formats.fields().wanted(ego, keys))};
}

std::shared_ptr<void> take_memory(std::size_t bytes, const BatchFormat::TakeMemory& take_large) {
  // From about this size on, the C library gives memory back to the system, and fresh pages are slow.
  constexpr std::size_t large_bytes = 64 << 10;
  if (take_large && bytes >= large_bytes) return take_large(bytes);
  return std::shared_ptr<std::uint64_t[]>(new std::uint64_t[bytes / 8 + 1]);
}

/// Each array has its own memory, so a user who saves every batch's timestamps does not keep the other arrays alive.
void allocate(Array& array, const BatchFormat::TakeMemory& take_large) {
  array.owner = take_memory(array.bytes(), take_large);
  array.data = array.owner.get();
}

/// Copies one sample's values to their place in a batch. If they are indices, `shift` is not null.
void copy_joined(std::byte* to, const std::byte* from, std::size_t bytes, const std::int64_t* shift) {
  std::copy_n(from, bytes, to);
  if (shift == nullptr) return;
  const std::int64_t first = *shift;
  for (std::int64_t& index : std::span(reinterpret_cast<std::int64_t*>(to), bytes / sizeof first)) {
    index += index >= 0 ? first : 0;
  }
}

}  // namespace

bool goes_to_the_device(const Field& field) {
  return field.role != Role::identity && !field.is_text && (field.dtype != DType::float64 || field.is_for_device);
}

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
  return stream_spec(std::move(sources), layout, draws());
}

Batch BatchFormat::make_batch(std::int64_t size, const TakeMemory& take_large) const {
  Batch batch{size, std::vector<Array>(entries_.size())};
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const Field& field = entries_[i].field;
    Array& array = batch.arrays[i];
    array.key = field.key;
    array.dtype = field.dtype;
    array.device = entries_[i].device;
    array.is_text = field.is_text;
    array.role = field.role;
    array.is_ragged = static_cast<bool>(field.ragged);
    array.shape = field.shape;
    array.shape.insert(array.shape.begin(), field.origin == Origin::axis ? size + 1 : size);
    array.strides.assign(array.shape.size(), 1);
    for (std::size_t axis = array.shape.size() - 1; axis > 0; --axis) {
      array.strides[axis - 1] = array.strides[axis] * std::max<std::int64_t>(array.shape[axis], 1);
    }
    if (field.origin == Origin::picture) {
      if (channels_last) array.strides = {array.strides[0], 1, field.shape[2] * field.shape[0], field.shape[0]};
    } else if (!array.device.is_cuda() && !entries_[i].is_joined()) {
      allocate(array, take_large);
    }
  }
  return batch;
}

RaggedRows BatchFormat::make_ragged_rows(std::size_t size) const {
  const std::size_t axes = layout.fields.axes().size();
  return {.lengths = std::vector<std::int64_t>(axes * (size + 1)),
          .of_samples = std::vector<std::shared_ptr<void>>(axes > 0 ? size : 0)};
}

std::int64_t* BatchFormat::values_of(const Batch& batch, std::string_view key) {
  const auto found = std::ranges::find(batch.arrays, key, &Array::key);
  return found == batch.arrays.end() ? nullptr : static_cast<std::int64_t*>(found->data);
}

void BatchFormat::scatter(const std::byte* record, const Batch& batch, std::size_t row, RaggedRows& ragged,
                          const TakeMemory& take_large) const {
  const std::vector<Fields::Axis>& axes = layout.fields.axes();
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    ragged.lengths[axis * (batch.size + 1) + row] = layout.word_of(axes[axis].field, record);
  }
  const auto joined_bytes = [&](const Entry& entry) -> std::size_t {
    if (!entry.is_joined() || entry.device.is_cuda()) return 0;
    const RaggedAxis axis = entry.field.ragged;
    return entry.place.bytes * (axis ? layout.word_of(axes[axis.number].field, record) : 1);
  };
  std::byte* held = nullptr;
  if (!axes.empty()) {
    ragged.of_samples[row] = take_memory(
        std::transform_reduce(entries_.begin(), entries_.end(), std::size_t{0}, std::plus(), joined_bytes), take_large);
    held = static_cast<std::byte*>(ragged.of_samples[row].get());
  }
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const auto& [field, number, place, device] = entries_[i];
    if (field.origin != Origin::record || device.is_cuda()) continue;
    const std::byte* const from = record + (field.ragged ? layout.word_of(number, record) : place.offset);
    if (entries_[i].is_joined()) {
      held = std::copy_n(from, joined_bytes(entries_[i]), held);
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

void BatchFormat::join(RaggedRows& ragged, Batch& batch, const TakeMemory& take_large) const {
  if (ragged.of_samples.empty()) return;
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
    const std::int64_t* const starts = field.ragged ? starts_of(field.ragged) : nullptr;
    const auto start_of = [starts](std::size_t row) -> std::size_t { return starts != nullptr ? starts[row] : row; };
    const auto rows = static_cast<std::int64_t>(start_of(size));
    array.shape[0] = rows;
    if (field.is_ragged_last) {
      array.shape = {field.shape[0], rows};
      array.strides = {std::max<std::int64_t>(rows, 1), 1};
    }
    if (device.is_cuda()) continue;
    allocate(array, take_large);
    // A key whose ragged axis comes last is several planes, each of which is joined by itself.
    const std::size_t planes = field.is_ragged_last ? field.shape[0] : 1;
    const std::size_t row_bytes = place.bytes / planes;
    for (std::size_t row = 0; row < size; ++row) {
      const std::size_t bytes = row_bytes * (start_of(row + 1) - start_of(row));
      for (std::size_t plane = 0; plane < planes; ++plane, read[row] += bytes) {
        copy_joined(static_cast<std::byte*>(array.data) + (plane * rows + start_of(row)) * row_bytes,
                    static_cast<const std::byte*>(ragged.of_samples[row].get()) + read[row], bytes,
                    field.indexes ? &starts_of(field.indexes)[row] : nullptr);
      }
    }
  }
  ragged.of_samples.clear();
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
