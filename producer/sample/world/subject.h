#pragma once

#include "common/base/matrix.h"
#include "common/protocol/messages.h"
#include "common/protocol/stream_spec.h"
#include "common/store/store.h"

namespace rasterfeed {

/// Whom a sample is centred on, and when.
struct Subject {
  std::uint64_t scene = 0;
  std::uint64_t frame = 0;
  Rows frames;  ///< Those of its scene that may be seen.
  bool ego = false;
  std::uint64_t row = 0;  ///< Only for an agent.
  std::uint32_t track = no_track;
  Point position{};
  double yaw = 0;
  std::array<double, 3> vehicle_extent = {4.87, 1.85, 1.8};  ///< Of the recording vehicle. These are Lyft's.
};

Subject find_subject(const Scenes& scenes, const SourceSpec& source, SampleRef sample);

inline Matrix<3> pose_matrix(Point position, double cosine, double sine) {
  return {{{cosine, -sine, position.x}, {sine, cosine, position.y}, {0, 0, 1}}};
}

/// Its first place among them, or their count.
std::size_t find_track(std::span<const std::uint32_t> tracks, std::uint32_t track);
/// The first row of the subject's track in that frame, whatever its probability.
std::optional<std::uint64_t> row_in(const Scenes& scenes, const Subject& subject, std::uint64_t frame);

/// From the subject's own coordinates, in metres, to pixels.
Matrix<3> raster_from_local(const Config& config);

/// The error for a pose that cannot be used. `row` is a frame row if `ego`, else an agent row.
[[noreturn]] void refuse_row(const Scenes& scenes, bool ego, std::uint64_t row);

}  // namespace rasterfeed
