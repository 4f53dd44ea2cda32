#include "common/sample/record.h"

#include <span>

#include "common/base/fail.h"
#include "common/base/limits.h"
#include "common/base/random.h"

namespace rasterfeed {
namespace {

std::size_t aligned(std::size_t bytes, std::size_t unit = sizeof(double)) { return (bytes + unit - 1) / unit * unit; }

}  // namespace

RecordLayout::RecordLayout(const Fields& all_fields, Groups wanted)
    : fields(all_fields), groups(wanted | 1), places(fields.all().size()) {
  std::pair<std::size_t, std::string_view> largest;
  const auto place = [this, &largest](std::size_t number, const Field& field) {
    auto& [offset, bytes] = places[number];
    bytes = size_of(field.dtype);
    for (const std::int64_t length : field.shape) bytes *= length;
    if (field.origin == Origin::picture) {
      const int end = field.first_channel + static_cast<int>(field.shape[0]);
      picture = {std::max(picture.channels, end), static_cast<int>(field.shape[1]), static_cast<int>(field.shape[2])};
    }
    if (field.origin == Origin::picture || field.origin == Origin::dataset) return;
    offset = record_bytes;
    record_bytes += aligned(field.ragged ? sizeof(std::uint32_t) : bytes);
    const bool has_rows = field.ragged && field.origin == Origin::record;
    const std::size_t rows = has_rows ? std::min<std::size_t>(fields.axes()[field.ragged.number].most, UINT32_MAX) : 0;
    most_ragged_bytes += aligned(bytes * rows);
    largest = std::max(largest, {bytes, field.key});
    for (const char letter : field.key) digest = mix(digest + static_cast<unsigned char>(letter));
    digest = mix(mix(mix(digest + record_bytes) + bytes) + static_cast<std::uint64_t>(field.dtype));
  };
  for (const bool is_written_whole : {false, true}) {
    zeroed_bytes = record_bytes;
    for (std::size_t number = 0; number < places.size(); ++number) {
      const Field& field = fields.all()[number];
      const bool is_made = has(field.group) || field.origin == Origin::axis;
      if (is_made && (field.is_written_whole && !field.ragged) == is_written_whole) place(number, field);
    }
  }
  record_bytes = aligned(record_bytes, 64);
  if (record_bytes > limits::record_bytes) {
    fail_input("a sample's keys would take {} MiB, and the limit is {}; lower the config's sizes for {}",
               record_bytes >> 20, limits::record_bytes >> 20, largest.second);
  }
}

std::size_t OutOfRoom::room_to_try() const { return std::min(2 * needed, limits::ragged_bytes); }

void Record::resize(RaggedAxis axis, std::size_t length) {
  const auto& [name, most, length_field] = layout_.fields.axes()[axis.number];
  if (length > most) fail_input("its axis {} has {} rows, and the limit is {}; ask for fewer", name, length, most);
  if (layout_.word_of(length_field, bytes_) != 0) fail(ErrorKind::internal, "the axis {} was resized twice", name);
  const auto put = [this](std::size_t field, std::size_t word) {
    *values(Key<std::uint32_t>{field}) = static_cast<std::uint32_t>(word);
  };
  const std::vector<Field>& fields = layout_.fields.all();
  const auto has_rows = [&](const Field& field) {
    return field.ragged == axis && field.origin == Origin::record && layout_.has(field.group);
  };
  std::size_t needed = ragged_bytes_;
  for (std::size_t number = 0; number < fields.size(); ++number) {
    if (has_rows(fields[number])) needed += aligned(length * places_[number].bytes);
  }
  if (needed > limits::ragged_bytes) {
    fail_input("with the {} rows of its axis {} it takes {} MiB, and the limit is {}; ask for fewer", length, name,
               needed >> 20, limits::ragged_bytes >> 20);
  }
  if (needed > ragged_room_.size()) throw OutOfRoom(needed);

  put(length_field, length);
  for (std::size_t number = 0; number < fields.size(); ++number) {
    if (!has_rows(fields[number])) continue;
    const std::span<std::byte> rows = ragged_room_.subspan(ragged_bytes_, aligned(length * places_[number].bytes));
    put(number, rows.data() - bytes_);
    if (!fields[number].is_written_whole) std::fill_n(rows.data(), rows.size(), std::byte{0});
    ragged_bytes_ += rows.size();
  }
}

void Record::check_indices() const {
  const std::vector<Fields::Axis>& axes = layout_.fields.axes();
  const std::vector<Field>& fields = layout_.fields.all();
  const auto length_of = [&](RaggedAxis axis) { return layout_.word_of(axes[axis.number].field, bytes_); };
  for (std::size_t number = 0; number < fields.size() && !axes.empty(); ++number) {
    const Field& field = fields[number];
    const std::size_t rows = field.ragged ? length_of(field.ragged) : 1;
    if (!field.indexes || !layout_.has(field.group) || rows == 0) continue;
    const auto* indices = field.ragged ? values(RaggedKey<std::int64_t>{number}) : values(Key<std::int64_t>{number});
    const auto is_beyond = [length = length_of(field.indexes)](std::int64_t index) { return index >= length; };
    if (std::ranges::any_of(std::span(indices, rows * places_[number].bytes / size_of(field.dtype)), is_beyond)) {
      refuse(number, "keep its indices below their axis's length");
    }
  }
}

void Record::refuse(std::size_t field, const char* fix) const {
  fail(ErrorKind::internal, "a format wrote the key {} wrongly; {}", layout_.fields.all()[field].key, fix);
}

}  // namespace rasterfeed
