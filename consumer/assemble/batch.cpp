#include "rasterfeed/batch.h"

#include <algorithm>
#include <charconv>

#include "common/base/fail.h"

namespace rasterfeed {

Device Device::parse(std::string_view name) {
  if (name == "cpu") return {};
  if (name == "cuda") return {0};
  constexpr std::string_view prefix = "cuda:";
  int gpu = -1;
  if (!name.starts_with(prefix) || std::from_chars(name.begin() + prefix.size(), name.end(), gpu).ptr != name.end() ||
      gpu < 0) {
    fail_input("the device is '{}'; write cpu, cuda or cuda:N", name);
  }
  return {gpu};
}

const Array& Batch::operator[](std::string_view key) const {
  const auto found = std::ranges::find(arrays, key, &Array::key);
  if (found == arrays.end()) fail_input("the batch has no key '{}'; check its spelling and the loader's keys", key);
  return *found;
}

}  // namespace rasterfeed
