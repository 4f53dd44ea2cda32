#pragma once

#include <deque>
#include <string_view>
#include <vector>

#include "producer/sources/formats/zarr_field.h"

/// Reads Python's pickles of protocols 2 to 5 without Python, so that no file can run code.
///
/// A pickle is a program for a small stack machine, which may name any Python function and call it. This machine knows
/// only the names that make NumPy's arrays and plain containers, and builds values of its own for them. It does not
/// recurse and hashes nothing, so its time and memory follow the file's size.
namespace rasterfeed {

struct PickledArray {
  ZarrField element;  ///< The kind is 'O' for Python objects, and '?' for a type that is not read.
  std::vector<std::uint64_t> shape = {};
  bool column_major = false;
};

/// Values may share parts, and may even contain themselves.
struct PickledValue {
  enum class Kind : std::uint8_t {
    none,
    boolean,
    integer,
    real,
    text,
    bytes,
    list,  ///< Also a tuple or a set.
    dict,  ///< Its items are a key, its value, the next key and so on.
    array,
    dtype,
    callable,
    skipped,  ///< See Pickle::Keep.
  };

  Kind kind = Kind::none;
  std::int64_t integer = 0;
  double real = 0;              ///< A boolean and an integer have this too.
  std::string_view bytes = {};  ///< Of a text, of bytes, or of an array's elements.
  std::vector<PickledValue*> items = {};
  PickledArray* array = nullptr;  ///< Of an array or a dtype.
};

class Pickle {
 public:
  enum class Keep {
    all,
    /// Only the outermost dict, and texts that end in ".pkl". A dataset's summary can hold gigabytes besides.
    file_names,
  };
  static constexpr std::size_t most_values = 8'000'000;

  /// The values point into `bytes`. An input error says what is wrong, and does not name the file.
  explicit Pickle(std::string_view bytes, Keep keep = Keep::all);
  Pickle(const Pickle&) = delete;

  const PickledValue& root() const { return *root_; }

 private:
  class Machine;

  std::deque<PickledValue> values_;
  std::deque<PickledArray> arrays_;
  std::deque<std::string> texts_;  ///< Texts that had to be converted from the file's encoding.
  const PickledValue* root_;
};

}  // namespace rasterfeed
