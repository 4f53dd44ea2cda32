#pragma once

#include <boost/pfr/core.hpp>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "common/base/fail.h"

/// Serialisation for messages between processes of one build on one host. No stored file uses it. It supports plain
/// data, strings, vectors, and structs of these, whose members Boost.PFR finds by reflection.
namespace rasterfeed::wire {

template <typename T>
concept Sequence = requires(T value) {
  value.resize(0);
};

template <typename T>
concept Plain = std::is_trivially_copyable_v<T>;

template <typename T>
void append(std::string& bytes, const T& value) {
  if constexpr (Plain<T>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (Sequence<T>) {
    wire::append(bytes, std::uint64_t{value.size()});
    if constexpr (Plain<typename T::value_type>) {
      bytes.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof value[0]);
    } else {
      for (const auto& item : value) wire::append(bytes, item);
    }
  } else {
    boost::pfr::for_each_field(value, [&bytes](const auto& member) { wire::append(bytes, member); });
  }
}

inline void expect(bool sound) {
  if (!sound) fail_system("a malformed message");
}

/// Reads `value` from the front of `rest`, and removes its bytes.
template <typename T>
void take(std::string_view& rest, T& value) {
  if constexpr (Plain<T>) {
    expect(rest.size() >= sizeof value);
    if constexpr (std::is_same_v<T, bool>) expect(rest[0] == 0 || rest[0] == 1);
    std::memcpy(static_cast<void*>(&value), rest.data(), sizeof value);
    rest.remove_prefix(sizeof value);
  } else if constexpr (Sequence<T>) {
    using Item = typename T::value_type;
    std::uint64_t count = 0;
    wire::take(rest, count);
    expect(count <= rest.size() / (Plain<Item> ? sizeof(Item) : sizeof count));
    value.resize(count);
    for (auto& item : value) wire::take(rest, item);
  } else {
    boost::pfr::for_each_field(value, [&rest](auto& member) { wire::take(rest, member); });
  }
}

template <typename T>
std::string encode(const T& value) {
  std::string bytes;
  wire::append(bytes, value);
  return bytes;
}

template <typename T>
T decode(std::string_view bytes) {
  T value{};
  wire::take(bytes, value);
  expect(bytes.empty());
  return value;
}

}  // namespace rasterfeed::wire
