#pragma once

#include <map>

#include "demo/recording.h"
#include "rasterfeed/loader.h"
#include "tests/support/sandbox.h"

namespace rasterfeed::test {

/// Each key's bytes, for a run of samples. It does not show where batches end.
using Stream = std::map<std::string, std::string>;

/// For a batch on the CPU.
void append(Stream& stream, const Batch& batch);
/// The rest of the epoch. `after_batch` gets the count of batches so far.
Stream read_all(Epoch epoch, const std::function<void(int)>& after_batch = {});
::testing::AssertionResult same_stream(const Stream& got, const Stream& wanted);

template <typename T>
std::vector<T> values_of(const Array& array) {
  const auto* first = static_cast<const T*>(array.data);
  const std::size_t count = array.bytes() / sizeof(T);
  return {first, first + count};
}

/// One batch of the whole dataset, with a uint8 image.
Batch whole_batch(const Dataset& dataset);

/// Two short scenes of the demo town, with its config.yaml. The source draws small images.
Source write_small_town(const fs::path& data);
/// An ego dataset has this many samples there.
inline constexpr int small_town_frames = 2 * 30;

/// A certain car of 4 x 2 m.
demo::Agent car(std::uint64_t track, double x, double y, float yaw = 0);
/// Frames a tenth of a second apart, with no agents and the ego at the origin.
demo::Scene empty_scene(int frames);
/// Small images of boxes alone, with two steps of history and three of future.
Config box_config();
/// The source has box_config().
Source write_scenes(const fs::path& data, const std::vector<demo::Scene>& scenes);

}  // namespace rasterfeed::test
