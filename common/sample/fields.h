#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "rasterfeed/dtype.h"
#include "rasterfeed/role.h"

/// How a format declares its keys. Records, batches, both assemblers and the commands follow these declarations, so
/// none of them needs to know a key by its name.
namespace rasterfeed {

/// When a batch includes a key, if the loader's `keys` option is empty.
enum class Presence { by_default, in_a_join, on_request, never };

/// Whose samples have a key.
enum class Subjects { all, ego, agents };

/// Who makes a key's values.
enum class Origin {
  record,   ///< A format writes them into the sample's record.
  picture,  ///< A renderer draws them.
  dataset,  ///< The consumer knows them when it asks for the sample.
  axis,     ///< The offsets of each sample's rows on a ragged axis. The record holds only the axis's length.
};

/// An axis whose length differs from sample to sample. A batch joins the samples' rows end to end.
struct RaggedAxis {
  explicit operator bool() const { return number >= 0; }
  bool operator==(const RaggedAxis&) const = default;

  int number = -1;
};

struct KeyOptions {
  Presence presence = Presence::by_default;
  Subjects subjects = Subjects::all;
  /// The values are int64 rows of this axis, and a batch shifts them to match. A negative one means none, and stays.
  RaggedAxis indexes = {};
  bool is_text = false;   ///< The last axis holds the bytes of a string, padded with zeros.
  bool replaces = false;  ///< In batches, this key replaces an earlier one of the same name.
  /// The writer sets every value, so the record need not start with zeros there.
  bool is_written_whole = false;
  /// The ragged axis comes after the key's one fixed axis, as in PyTorch Geometric's edge_index. Only for a key that
  /// `indexes`. A sample's values lie in that order too, so all first ends of its links precede all second ends.
  bool is_ragged_last = false;
  bool is_for_device = false;  ///< A model reads it on its device although it is float64, which otherwise stays behind.
  std::string attribute = {};  ///< The stored attribute that it holds, if any.
  Origin origin = Origin::record;
  int first_channel = 0;  ///< For an image, where its channels begin in the picture.
  /// For how many of its latest steps it holds the subject's velocity. A track's first state has the measured one.
  int velocity_steps = 0;

  bool operator==(const KeyOptions&) const = default;
};

struct Field : KeyOptions {
  bool operator==(const Field&) const = default;

  std::string key;
  Role role;
  DType dtype;
  RaggedAxis ragged;                ///< A ragged axis, if there is one, comes before `shape`.
  std::vector<std::int64_t> shape;  ///< Without the batch's axis.
  int group;
};

/// A key's index among the fields. A writer stores it, so that writing a sample needs no lookup by name.
template <typename Value>
struct Key {
  std::size_t field;
};

template <typename Value>
struct RaggedKey {
  std::size_t field;
};

/// What a group of keys reads of a scene beyond poses and the map. Live frames must then carry it too.
struct GroupReads {
  bool velocities = false;  ///< As the source measured them.
  bool heights = false;
  bool order_of_tracks = false;

  bool operator==(const GroupReads&) const = default;
};

/// A set of groups, one bit each.
using Groups = std::uint64_t;

template <typename Value>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<Value, std::uint8_t>) return DType::uint8;
  if constexpr (std::is_same_v<Value, float>) return DType::float32;
  if constexpr (std::is_same_v<Value, double>) return DType::float64;
  if constexpr (std::is_same_v<Value, std::int64_t>) return DType::int64;
  if constexpr (std::is_same_v<Value, std::int32_t>) return DType::int32;
  if constexpr (std::is_same_v<Value, bool>) return DType::boolean;
}

/// All keys that a config's samples can have. It is a pure function of the config.
class Fields {
 public:
  struct Axis {
    std::string name;
    std::size_t most;   ///< The greatest length in one sample.
    std::size_t field;  ///< The index of the key NAME_ptr.

    bool operator==(const Axis&) const = default;
  };

  /// Keys that are made together. A group takes room and time only if a stream wants one of its keys.
  class Group {
   public:
    template <typename Value>
    Key<Value> add(std::string key, Role role, std::vector<std::int64_t> shape = {}, KeyOptions options = {}) {
      return {add(std::move(key), role, dtype_of<Value>(), {}, std::move(shape), std::move(options))};
    }
    /// `shape` is that of one row.
    template <typename Value>
    RaggedKey<Value> add_ragged(std::string key, Role role, RaggedAxis axis, std::vector<std::int64_t> shape = {},
                                KeyOptions options = {}) {
      return {add(std::move(key), role, dtype_of<Value>(), axis, std::move(shape), std::move(options))};
    }
    std::size_t add(std::string key, Role role, DType dtype, RaggedAxis axis, std::vector<std::int64_t> shape,
                    KeyOptions options);

    /// A batch that has any key of this axis also has NAME_ptr, in which sample i has the rows from entry i up to entry
    /// i + 1. A sample with more than `most` rows is an error.
    RaggedAxis add_axis(const std::string& name, std::size_t most);

    int number() const { return number_; }

   private:
    friend class Fields;
    Group(Fields& fields, int number, Presence presence) : fields_(&fields), number_(number), presence_(presence) {}

    Fields* fields_;
    int number_;
    Presence presence_;
  };

  /// `presence` is the default for the group's keys. Every record has the first group.
  Group add_group(Presence presence = Presence::by_default, GroupReads reads = {});

  /// Puts these keys into batches by default. Otherwise batches have them only on request.
  template <typename... Values>
  void make_default(Key<Values>... keys) {
    for (const std::size_t field : {keys.field...}) {
      if (fields_[field].presence != Presence::never) fields_[field].presence = Presence::by_default;
    }
  }

  /// Takes keys away, for a format beside whose own keys they would mislead.
  void withdraw(std::size_t field) { fields_[field].presence = Presence::never; }

  const std::vector<Field>& all() const { return fields_; }
  const std::vector<Axis>& axes() const { return axes_; }
  const GroupReads& reads_of(const Field& field) const { return groups_[field.group]; }

  /// The indices of the fields that samples around the ego, or around agents, can have.
  std::vector<std::size_t> offered(bool ego) const;
  /// The indices of the fields that a batch has, given a loader's `keys`. Refuses a key that is not offered.
  std::vector<std::size_t> wanted(bool ego, const std::vector<std::string>& keys, bool is_join = false) const;
  Groups groups_of(const std::vector<std::size_t>& fields) const;

  /// Samples with equal fields can lie in one batch.
  bool operator==(const Fields&) const = default;

 private:
  std::vector<Field> fields_;
  std::vector<Axis> axes_;
  std::vector<GroupReads> groups_;
};

}  // namespace rasterfeed
