#include "producer/sources/formats/pickle_query.h"

#include "common/base/fail.h"

namespace rasterfeed {
namespace {

using ValueKind = PickledValue::Kind;

constexpr std::size_t longest_name = 1024;
constexpr std::uint64_t steps_a_name = 8;

bool is_array_of(const PickledValue& value, std::string_view kinds) {
  return value.kind == ValueKind::array && kinds.find(value.array->element.kind) != std::string_view::npos;
}

const std::byte* elements_of(const PickledValue& array) {
  return reinterpret_cast<const std::byte*>(array.bytes.data());
}

}  // namespace

void PickleQuery::spend(std::uint64_t steps) {
  constexpr std::uint64_t most_steps = 64'000'000;
  spent_ += steps;
  if (spent_ > most_steps) fail_input("it holds over {} numbers and names, which is the limit", most_steps);
}

const PickledValue& PickleQuery::get(const PickledValue& dict, std::string_view key) {
  static const PickledValue none;
  if (dict.kind != ValueKind::dict) return none;
  spend(1 + dict.items.size());
  for (std::size_t end = dict.items.size(); end > 0; end -= 2) {
    if (dict.items[end - 2]->kind == ValueKind::text && dict.items[end - 2]->bytes == key) return *dict.items[end - 1];
  }
  return none;
}

std::vector<PickleQuery::Entry> PickleQuery::entries(const PickledValue& dict) {
  std::vector<Entry> all;
  if (dict.kind != ValueKind::dict) return all;
  spend(dict.items.size());
  for (std::size_t i = 0; i < dict.items.size(); i += 2) all.emplace_back(dict.items[i], dict.items[i + 1]);
  return all;
}

std::span<PickledValue* const> PickleQuery::members(const PickledValue& list) {
  const PickledValue& holder = is_array_of(list, "O") ? *list.items[0] : list;
  if (holder.kind != ValueKind::list) return {};
  spend(holder.items.size());
  return holder.items;
}

std::string PickleQuery::name(const PickledValue& value) {
  const std::string_view text = value.kind == ValueKind::text ? value.bytes.substr(0, longest_name) : "";
  spend(steps_a_name + text.size() / 8);
  return value.kind == ValueKind::integer ? std::to_string(value.integer) : std::string(text);
}

std::vector<std::string> PickleQuery::names(const PickledValue& list) {
  std::vector<std::string> all;
  for (const PickledValue* member : members(list)) all.push_back(name(*member));
  if (!is_array_of(list, "USiu")) return all;
  const ZarrField& element = list.array->element;
  spend(list.bytes.size() / element.value_bytes * steps_a_name + list.bytes.size() / 8);
  for (std::size_t at = 0; at < list.bytes.size(); at += element.value_bytes) {
    const std::byte* bytes = elements_of(list) + at;
    all.push_back(is_array_of(list, "US") ? element.text(bytes) : std::to_string(element.integer(bytes)));
  }
  return all;
}

std::optional<double> PickleQuery::number(const PickledValue& value) {
  const bool is_number =
      value.kind == ValueKind::real || value.kind == ValueKind::integer || value.kind == ValueKind::boolean;
  if (is_number) return value.real;
  if (!is_array_of(value, "fiu") || !value.array->shape.empty()) return std::nullopt;
  return value.array->element.real(elements_of(value));
}

std::optional<NumberTable> PickleQuery::numbers_of_array(const PickledValue& value) {
  const auto& [element, shape, column_major] = *value.array;
  if (shape.empty() || shape.size() > 2) return std::nullopt;
  NumberTable table{shape[0], shape.size() == 2 ? shape[1] : 1};
  spend(table.rows * std::max<std::size_t>(table.columns, 1));
  table.values.reserve(table.rows * table.columns);
  for (std::size_t row = 0; row < table.rows; ++row) {
    for (std::size_t column = 0; column < table.columns; ++column) {
      const std::size_t index = column_major ? column * table.rows + row : row * table.columns + column;
      table.values.push_back(element.real(elements_of(value), index));
    }
  }
  return table;
}

std::optional<NumberTable> PickleQuery::numbers(const PickledValue& value) {
  if (is_array_of(value, "fiu")) return numbers_of_array(value);
  if (value.kind != ValueKind::list) return std::nullopt;
  NumberTable table;
  for (const PickledValue* row : members(value)) {
    const std::size_t before = table.values.size();
    if (const auto only = number(*row)) {
      table.values.push_back(*only);
    } else if (is_array_of(*row, "fiu")) {
      const std::optional<NumberTable> cells = numbers_of_array(*row);
      if (cells) table.values.insert(table.values.end(), cells->values.begin(), cells->values.end());
    }
    for (const PickledValue* cell : members(*row)) {
      if (!number(*cell)) return std::nullopt;
      table.values.push_back(*number(*cell));
    }
    if (table.rows++ == 0) table.columns = table.values.size();
    if (table.columns == 0 || table.values.size() - before != table.columns) return std::nullopt;
  }
  return table;
}

}  // namespace rasterfeed
