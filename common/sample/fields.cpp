#include "common/sample/fields.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "common/base/fail.h"

namespace rasterfeed {

Fields::Group Fields::add_group(Presence presence, GroupReads reads) {
  if (groups_.size() == std::numeric_limits<Groups>::digits) fail(ErrorKind::internal, "too many groups of keys");
  groups_.push_back(reads);
  return {*this, static_cast<int>(groups_.size()) - 1, presence};
}

std::size_t Fields::Group::add(std::string key, Role role, DType dtype, RaggedAxis axis,
                               std::vector<std::int64_t> shape, KeyOptions options) {
  if (options.presence == Presence::by_default) options.presence = presence_;
  if (options.indexes && dtype != DType::int64) fail(ErrorKind::internal, "{} indexes an axis, so must be int64", key);
  for (Field& earlier : fields_->fields_) {
    const bool is_for_others =
        options.subjects != Subjects::all && earlier.subjects != Subjects::all && options.subjects != earlier.subjects;
    if (earlier.key != key || earlier.presence == Presence::never || is_for_others) continue;
    if (const std::string& attribute = std::max(options.attribute, earlier.attribute); !attribute.empty()) {
      fail_input("the attribute {} would give the key {}, which samples have already; store it under another name",
                 attribute, key);
    }
    if (!options.replaces) {
      fail_input("the key {} is declared twice; rename one, or take a format out of sample_params.inputs", key);
    }
    earlier.presence = Presence::never;
  }
  fields_->fields_.push_back({std::move(options), std::move(key), role, dtype, axis, std::move(shape), number_});
  return fields_->fields_.size() - 1;
}

RaggedAxis Fields::Group::add_axis(const std::string& name, std::size_t most) {
  const RaggedAxis axis{static_cast<int>(fields_->axes_.size())};
  const KeyOptions options{.presence = Presence::on_request, .origin = Origin::axis};
  fields_->axes_.push_back({name, most, add(name + "_ptr", Role::input, DType::int64, axis, {}, options)});
  return axis;
}

std::vector<std::size_t> Fields::offered(bool ego) const {
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < fields_.size(); ++place) {
    const Field& field = fields_[place];
    if (field.presence != Presence::never && field.subjects != (ego ? Subjects::agents : Subjects::ego)) {
      places.push_back(place);
    }
  }
  return places;
}

std::vector<std::size_t> Fields::wanted(bool ego, const std::vector<std::string>& keys, bool is_join) const {
  std::vector<std::string_view> known;
  std::vector<std::size_t> places;
  for (const std::size_t place : offered(ego)) {
    const Field& field = fields_[place];
    known.push_back(field.key);
    const bool is_usual = field.presence == Presence::by_default || (field.presence == Presence::in_a_join && is_join);
    if (keys.empty() ? !is_usual : std::ranges::count(keys, field.key) == 0) continue;
    places.push_back(place);
    for (const RaggedAxis axis : {field.ragged, field.indexes}) {
      if (axis) places.push_back(axes_[axis.number].field);
    }
  }
  for (const std::string& key : keys) {
    if (std::ranges::count(known, key) == 0)
      fail_input("a sample has no key '{}'; choose from {}", key, fmt::join(known, ", "));
  }
  std::ranges::sort(places);
  places.erase(std::unique(places.begin(), places.end()), places.end());
  return places;
}

Groups Fields::groups_of(const std::vector<std::size_t>& fields) const {
  Groups groups = 1;
  for (const std::size_t place : fields) groups |= Groups{1} << fields_[place].group;
  return groups;
}

}  // namespace rasterfeed
