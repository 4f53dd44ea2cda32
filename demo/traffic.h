#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "demo/path.h"
#include "demo/random.h"
#include "demo/streets.h"

namespace rasterfeed::demo {

inline constexpr double kStepSeconds = 0.1;

/// Something that can be seen in the street.
struct Body {
  std::size_t label = label::car;
  std::array<float, 3> extent{};
  Pose pose;
  double speed = 0;
};

/// Everyone in the town, wandering at random. They keep their distance by the Intelligent Driver Model, and enter a
/// junction only with a claim on their way through it, which they get on green when no crossing way is claimed.
class Traffic {
 public:
  /// `streets` must outlive this.
  Traffic(const Streets& streets, Random random);

  void step();
  double time() const { return time_; }

  /// Each body keeps its index.
  std::vector<Body> bodies() const;

 private:
  struct Mover {
    std::size_t label = label::car;
    std::array<float, 3> extent{};
    double eagerness = 1;  ///< The share of the speed limit that it likes.
    double top_speed = 0;
    double to_the_right = 0;

    int previous = kNone, link = kNone, next = kNone;
    int claim = kNone;
    double distance = 0;  ///< Of its centre, along `link`.
    double speed = 0;

    double half_length() const { return extent[0] / 2; }
  };

  struct Obstacle {
    double gap, speed;
  };

  const Link& link(int index) const { return streets_.links[index]; }
  Mover random_vehicle();
  Mover random_pedestrian();
  void populate(int index);
  void park(const Path& kerb);
  int choose_after(int index);

  double to_link_end(const Mover& mover) const;
  bool must_wait(const Mover& mover) const;
  bool may_claim(const Mover& mover) const;
  void update_claim(Mover& mover);
  Obstacle obstacle_ahead(const Mover& mover) const;
  double acceleration(const Mover& mover) const;
  void advance(Mover& mover);
  Vec point_ahead(const Mover& mover, double distance) const;

  const Streets& streets_;
  Random random_;
  double time_ = 0;
  std::vector<Mover> movers_;
  std::vector<Body> parked_;
  std::vector<std::vector<const Mover*>> on_link_;
  std::vector<int> claims_;  ///< A count for each link.
};

}  // namespace rasterfeed::demo
