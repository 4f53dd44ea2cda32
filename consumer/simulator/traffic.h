#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace rasterfeed::sim {

class Path;
struct EpisodeState;

/// The vehicles that no policy controls, if they are to react to the others.
///
/// Each keeps to its recorded path, and never gets ahead of its recording. While it is *on time* it is simply replayed,
/// so traffic that nothing disturbs is the recorded traffic. Once it must brake for an agent or a red light, it is
/// *late*, and the intelligent driver model (IDM) sets its speed until it has caught up.
class Traffic {
 public:
  /// No vehicle reacts.
  Traffic() = default;
  /// The state must have its agents, and the paths of all tracks.
  explicit Traffic(const EpisodeState& state);

  /// Moves the vehicles into the state's frame. Its controlled agents must still be in the frame before.
  void advance(const EpisodeState& state);

  /// Where a lane with a traffic light begins on a path.
  struct StopLine {
    double metres;
    bool was_run;  ///< Whether the recording crossed it on red.
  };
  enum class Phase : std::uint8_t { coming, on_time, late, gone };
  struct Driver {
    const Path* path;
    std::span<const StopLine> stop_lines;
    bool reacts;  ///< One that does not is replayed, once there is room for it to appear.
    double metres = 0;
    double speed = 0;
    Phase phase = Phase::coming;
  };

 private:
  std::vector<Driver> drivers_;
  std::shared_ptr<const std::vector<std::vector<StopLine>>> stop_lines_;
};

}  // namespace rasterfeed::sim
