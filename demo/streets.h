#pragma once

#include <array>
#include <string>
#include <vector>

#include "demo/path.h"
#include "demo/random.h"
#include "demo/recording.h"

namespace rasterfeed::demo {

inline constexpr int kNone = -1;

/// The traffic light for one way into a junction.
struct Light {
  std::string id;
  std::array<std::string, 3> face_ids;  ///< In the order of `Colour`.
  Vec position;
  double offset = 0;  ///< Seconds into its cycle at time 0.

  Colour colour(double time) const;
};

/// A one-way stretch for vehicles or for pedestrians. Links refer to each other and to lights by index.
struct Link {
  enum class Kind { lane, turn, sidewalk, corner, crossing };

  Kind kind;
  Path path;
  double speed_limit;
  int light = kNone;
  std::vector<int> next;       ///< Never empty.
  std::vector<int> conflicts;  ///< The links that must be empty before this one is entered.
};

struct Streets {
  Map map;
  std::vector<Link> links;
  std::vector<Light> lights;
  std::vector<Path> parking;
  Vec centre;
};

/// A bent grid of two-lane streets and four-lane avenues, with right-hand traffic.
Streets make_streets(Random& random);

}  // namespace rasterfeed::demo
