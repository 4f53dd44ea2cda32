#include "consumer/assemble/batch_format.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "common/base/copy_past_caches.h"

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

bool is_wanted(const Field& field, const std::vector<std::string>& keys, std::size_t sources = 1) {
  if (!keys.empty()) return std::ranges::count(keys, field.key) > 0;
  return field.given == Given::in_a_join ? sources > 1 : field.given != Given::on_request;
}

Parts parts_for(const Config& config, bool ego, const std::vector<std::string>& keys) {
  Parts parts = 0;
  std::vector<std::string> known;
  for (const Field& field : SampleSchema(config, 0).fields_of(ego)) {
    known.push_back(field.key);
    if (is_wanted(field, keys)) parts |= bit_of(field.part);
  }
  for (const std::string& key : keys) {
    if (std::ranges::count(known, key) == 0)
      fail_input("a sample has no key '{}'; choose from {}", key, fmt::join(known, ", "));
  }
  return parts;
}

}  // namespace

BatchFormat::BatchFormat(const Config& config, bool ego, const LoaderOptions& options, std::size_t sources)
    : parts(parts_for(config, ego, options.keys)),
      picture(picture_shape(config, parts)),
      image_dtype(options.image_dtype),
      channels_last(options.channels_last) {
  if (std::ranges::count(std::array{DType::uint8, DType::float16, DType::bfloat16, DType::float32}, image_dtype) == 0) {
    fail_input("the image's dtype must be uint8, float16, bfloat16 or float32");
  }
  const SampleSchema schema(config, parts);
  record_bytes = schema.record_bytes;
  for (Field& field : schema.fields_of(ego)) {
    if (!is_wanted(field, options.keys, sources)) continue;
    const Device device = goes_to_the_device(field) ? options.device : Device{};
    if (field.origin == Origin::picture) {
      const ImageShape shape{static_cast<int>(field.shape[0]), picture.height, picture.width};
      const int first_channel = field.part == Part::future_layers ? picture.channels - shape.channels : 0;
      images_.push_back({entries_.size(), first_channel, shape});
      image_bytes += shape.values() * size_of(image_dtype);
      field.dtype = image_dtype;
    }
    if (field.origin != Origin::picture && !device.is_cuda()) host_field_bytes += field.bytes;
    entries_.push_back({field, device});
  }
}

Batch BatchFormat::make_batch(std::int64_t size,
                              const std::function<std::shared_ptr<void>(std::size_t)>& take_large) const {
  // From about this size on, the C library gives memory back to the system, and fresh pages are slow.
  constexpr std::size_t large_bytes = 64 << 10;
  Batch batch{size, std::vector<Array>(entries_.size())};
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const auto& [field, device] = entries_[i];
    Array& array = batch.arrays[i];
    array.key = field.key;
    array.dtype = field.dtype;
    array.device = device;
    array.is_text = field.is_text;
    array.role = field.role;
    array.shape = field.shape;
    array.shape.insert(array.shape.begin(), size);
    array.strides.assign(array.shape.size(), 1);
    for (std::size_t axis = array.shape.size() - 1; axis > 0; --axis) {
      array.strides[axis - 1] = array.strides[axis] * std::max<std::int64_t>(array.shape[axis], 1);
    }
    if (field.origin == Origin::picture) {
      if (channels_last) array.strides = {array.strides[0], 1, picture.width * field.shape[0], field.shape[0]};
    } else if (!device.is_cuda()) {
      // Each has its own memory, so that keeping the timestamps of every batch keeps nothing else.
      if (take_large && array.bytes() >= large_bytes) {
        array.owner = take_large(array.bytes());
      } else {
        array.owner = std::shared_ptr<std::uint64_t[]>(new std::uint64_t[array.bytes() / 8 + 1]);
      }
      array.data = array.owner.get();
    }
  }
  return batch;
}

std::int64_t* BatchFormat::values_of(const Batch& batch, std::string_view key) {
  const auto found = std::ranges::find(batch.arrays, key, &Array::key);
  return found == batch.arrays.end() ? nullptr : static_cast<std::int64_t*>(found->data);
}

void BatchFormat::scatter(const std::byte* record, const Batch& batch, std::size_t row) const {
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const auto& [field, device] = entries_[i];
    if (field.origin != Origin::record || device.is_cuda()) continue;
    std::byte* const to = static_cast<std::byte*>(batch.arrays[i].data) + row * field.bytes;
    // A batch of MTR's samples is larger than the processor's caches.
    if (field.bytes >= (16 << 10) && field.bytes * batch.size >= (512 << 10) && batch.size > 1) {
      copy_past_caches(to, record + field.offset, field.bytes);
      finish_copies();
    } else {
      std::memcpy(to, record + field.offset, field.bytes);
    }
  }
}

std::array<std::uint32_t, 256> value_table(DType dtype) {
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t value = 1; value < table.size(); ++value) {
    // Multiplying by 1/255 would change 126 of these.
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
