#pragma once

#include <boost/pfr/core.hpp>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "common/base/fail.h"

/// The byte form of what one build's processes tell each other on one host. Nothing stored uses it.
/// A type takes part by being plain data, a string or a vector, or a struct of such types, whose
/// members Boost.PFR finds by itself.
namespace rasterfeed::wire {

template <typename T>
concept Sequence = requires(T value) {
  value.resize(0);
};

template <typename T>
concept Plain = std::is_trivially_copyable_v<T>;

class Writer {
 public:
  template <typename... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }
  std::size_t size() const { return bytes_.size(); }
  std::string take() { return std::move(bytes_); }

 private:
  template <typename T>
  void put(const T& value) {
    if constexpr (Plain<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (Sequence<T>) {
      put(std::uint64_t{value.size()});
      if constexpr (Plain<typename T::value_type>) {
        bytes_.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof value[0]);
      } else {
        for (const auto& item : value) put(item);
      }
    } else {
      boost::pfr::for_each_field(value, [this](const auto& member) { put(member); });
    }
  }

  std::string bytes_;
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  template <typename... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }
  void finish() const { expect(rest_.empty()); }

 private:
  static void expect(bool sound) {
    if (!sound) fail_system("a malformed message");
  }

  template <typename T>
  void get(T& value) {
    if constexpr (Plain<T>) {
      expect(rest_.size() >= sizeof value);
      if constexpr (std::is_same_v<T, bool>) expect(rest_[0] == 0 || rest_[0] == 1);
      std::memcpy(static_cast<void*>(&value), rest_.data(), sizeof value);
      rest_.remove_prefix(sizeof value);
    } else if constexpr (Sequence<T>) {
      using Item = typename T::value_type;
      std::uint64_t count = 0;
      get(count);
      expect(count <= rest_.size() / (Plain<Item> ? sizeof(Item) : sizeof count));
      value.resize(count);
      for (auto& item : value) get(item);
    } else {
      boost::pfr::for_each_field(value, [this](auto& member) { get(member); });
    }
  }

  std::string_view rest_;
};

template <typename T>
std::string encode(const T& value) {
  Writer writer;
  writer(value);
  return writer.take();
}

template <typename T>
T decode(std::string_view bytes) {
  T value{};
  Reader reader(bytes);
  reader(value);
  reader.finish();
  return value;
}

}  // namespace rasterfeed::wire
