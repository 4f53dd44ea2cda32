#pragma once

#include <string>
#include <vector>

#include "common/base/limits.h"
#include "common/base/wire.h"
#include "common/store/scenario_columns.h"

/// One scene with its own map, as every source but Lyft gives it. python/rasterfeed/importers/_scene.py writes its wire
/// form.
namespace rasterfeed {

struct TrackState {
  double x, y, yaw, length, width, height;
};

struct ScenarioTrack {
  std::string name;
  AgentClass agent_class = AgentClass::unknown;
  TrackRole role = TrackRole::context;
  std::vector<std::uint32_t> frames;  ///< Those in which it has a state, ascending.
  std::vector<TrackState> states;
};

struct ScenarioShape {
  std::string name;  ///< For messages.
  ShapeKind kind = ShapeKind::lane;
  std::vector<Point> points;       ///< For a lane, its left boundary.
  std::vector<Point> right;        ///< Only for a lane. It should run the same way as the left one.
  std::vector<FaceColour> lights;  ///< One for each frame, or none.
};

struct Scenario {
  std::string name;
  std::string host;
  std::vector<std::int64_t> timestamps;
  std::uint32_t present = no_frame;
  std::uint32_t ego_track = no_track;
  std::vector<ScenarioTrack> tracks;
  std::vector<ScenarioShape> shapes;
};

/// Refuses a scenario that cannot be stored or drawn. The caller adds the file and the fix to the message.
void check_scenario(const Scenario& scenario);

}  // namespace rasterfeed
