#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "consumer/rollout/episode.h"

namespace rasterfeed::sim {

/// Where one track was recorded during an episode. Goals, progress, the expert and IDM all read it.
class Path {
 public:
  struct Sighting {
    std::uint64_t frame;
    Pose pose;
    double metres;  ///< Along the line. It never falls.
  };
  /// The line has a corner every metre or two, so a box that jitters on the spot goes nowhere.
  struct Corner {
    Pose pose;
    double metres;
    double z;         ///< Of the ground, or NaN.
    double speed;     ///< On the way to the next corner.
    Point direction;  ///< A unit vector towards the next corner.
  };
  /// The place on the line that is nearest to a point.
  struct Place {
    double metres;
    double distance;
    const Corner* corner;  ///< The one before the place.
  };

  std::span<const Sighting> sightings() const { return sightings_; }
  /// Those of this frame and all later ones.
  std::span<const Sighting> sightings_from(std::uint64_t frame) const;
  const Sighting& goal() const { return sightings_.back(); }
  double length() const { return corners_.back().metres; }

  /// The corners of the segments that reach into this stretch of the line. There is at least one.
  std::span<const Corner> corners_within(double from, double to) const;
  const Corner& corner_before(double metres) const { return corners_within(metres, metres).front(); }
  Pose pose_at(double metres) const;
  /// Searches only these corners' segments, since a line may pass a point twice. The last segment goes on for `beyond`
  /// more metres.
  static Place nearest(std::span<const Corner> corners, Point point, double beyond = 0);

  std::uint32_t track = no_track;
  // These two flicker in some sources, so they are those of the middle sighting.
  Extent extent{};
  AgentClass agent_class = AgentClass::car;

 private:
  friend class Paths;

  std::vector<Sighting> sightings_;  ///< Never empty.
  std::vector<Corner> corners_;      ///< Never empty.
};

/// The paths of an episode's tracks, in the frames in which samples show them.
class Paths {
 public:
  enum class Of { ego, first_frame, all };
  Paths(const Episode& episode, Rows frames, Of tracks);

  std::span<const Path> all() const { return paths_; }
  /// Null if the track has none. Lyft's ego is `no_track`.
  const Path* find(std::uint32_t track) const;
  /// Since the first of the frames.
  double seconds_at(std::uint64_t frame) const { return seconds_[frame - first_frame_]; }

 private:
  /// Counts Lyft's ego as the last track.
  std::size_t slot_of(std::uint32_t track) const { return track == no_track ? places_.size() - 1 : track; }
  void trace_line(Path& path, const World& world, std::span<const StateRef> states) const;

  std::uint64_t first_frame_;
  std::vector<double> seconds_;
  std::vector<std::int32_t> places_;  ///< For each track, its place in `paths_` or -1.
  std::vector<Path> paths_;
};

}  // namespace rasterfeed::sim
