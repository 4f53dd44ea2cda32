#pragma once

#include "common/feed/messages.h"
#include "common/feed/stream_spec.h"
#include "common/store/store.h"
#include "producer/matrix.h"

namespace rasterfeed {

inline constexpr std::array<double, 3> ego_extent = {4.87, 1.85, 1.8};

/// Whom a sample is centred on, and when.
struct Subject {
  std::uint64_t scene = 0;
  std::uint64_t frame = 0;
  Rows frames;  ///< Those of its scene that may be seen.
  bool ego = false;
  std::uint64_t row = 0;  ///< Only for an agent, as is `track`.
  std::uint32_t track = 0;
  Point position{};
  double yaw = 0;
};

Subject find_subject(const Scenes& scenes, const SourceSpec& source, SampleRef sample);

inline Matrix<3> pose_matrix(Point position, double cosine, double sine) {
  return {{{cosine, -sine, position.x}, {sine, cosine, position.y}, {0, 0, 1}}};
}

/// From the subject's own coordinates, in metres, to pixels.
Matrix<3> raster_from_local(const Config& config);

/// The matrix that the picture is drawn with. For an agent it is a little off the one that a sample returns.
Matrix<3> picture_from_world(const Config& config, const Subject& subject);

/// The error for a pose that cannot be used. `row` is a frame row if `ego`, else an agent row.
[[noreturn]] void refuse_row(const Scenes& scenes, bool ego, std::uint64_t row);

}  // namespace rasterfeed
