#pragma once

#include <span>

#include "producer/sources/formats/pickle.h"

namespace rasterfeed {

/// Numbers in rows. A list of numbers has one column.
struct NumberTable {
  double at(std::size_t row, std::size_t column = 0) const { return values[row * columns + column]; }

  std::size_t rows = 0, columns = 1;
  std::vector<double> values = {};
};

/// Takes plain C++ values out of one pickle, whether a writer saved arrays or lists.
///
/// A small file can name one large value a million times. So all reading goes through this class, which ends it with an
/// input error once it has cost too much.
class PickleQuery {
 public:
  using Entry = std::pair<const PickledValue*, const PickledValue*>;

  /// None if `dict` is no dict, or lacks the key.
  const PickledValue& get(const PickledValue& dict, std::string_view key);
  /// A dict's keys and values. Anything else has none.
  std::vector<Entry> entries(const PickledValue& dict);
  /// The members of a list, or of an array of objects. Anything else has none.
  std::span<PickledValue* const> members(const PickledValue& list);

  /// A text, or a whole number in digits. Anything else returns "", and a very long text is cut.
  std::string name(const PickledValue& value);
  /// The same for each member of a list or of an array.
  std::vector<std::string> names(const PickledValue& list);
  /// Returns nullopt unless it is numbers in one or two dimensions.
  std::optional<NumberTable> numbers(const PickledValue& value);

  static std::optional<double> number(const PickledValue& value);

  void spend(std::uint64_t steps);

 private:
  std::optional<NumberTable> numbers_of_array(const PickledValue& value);

  std::uint64_t spent_ = 0;
};

}  // namespace rasterfeed
