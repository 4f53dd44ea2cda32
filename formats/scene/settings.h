#pragma once

#include <cmath>

#include "formats/core/format.h"

/// rasterfeed's own format: a scene's agents over time, its map as polylines, and its lane graph.
namespace rasterfeed::scene {

enum class Frame : std::uint8_t { subject, ego, world };
enum class Seen : std::uint8_t { past, present };
enum class Order : std::uint8_t { nearest, source };

/// The config's section `scene`, which docs/scenes.md describes. A count of 0 means a ragged axis.
struct Settings {
  /// A step that is a little too long, as 0.1 is in float32 and 0.0667 is at 15 Hz, does not cost the last step.
  int steps_in(double seconds) const { return static_cast<int>(seconds / step + 0.1); }
  int past_steps() const { return steps_in(past); }  ///< Without the present.
  int future_steps() const { return steps_in(future); }
  bool has_map() const { return !kinds.empty(); }

  SubjectChoice::Kind subjects = SubjectChoice::Kind::scored;
  std::vector<AgentClass> classes = {};  ///< Of subjects. Empty means any.
  bool prefers_focal = false;
  double seen_after = 0;
  bool has_whole_future = false;

  Frame frame = Frame::subject;
  bool is_recorded = false;

  double past = 1;
  double future = 8;
  double step = 0.1;
  int present = -1;

  Seen seen = Seen::past;
  double agent_radius = 100;
  Order agent_order = Order::nearest;
  int agent_count = 128;

  std::vector<FeatureKind> kinds = {FeatureKind::lane, FeatureKind::crosswalk, FeatureKind::road_edge};
  std::vector<PartRole> parts = std::vector(1, PartRole::line);
  double map_radius = 100;
  Order map_order = Order::nearest;
  double resample = 0.5;  ///< With 0, lines keep the source's points.
  int points = 20;        ///< With 0, lines are not cut.
  int polyline_count = 256;
  bool has_links = true;
  int link_count = 0;

  int route_points = 0;  ///< With 0 there is no route.
  double route_resample = 2;

  std::vector<std::string> extra_keys = {};
  bool has_usual_keys = true;
};

extern const std::array<ConfigKey, 11> config_keys;

Settings read_settings(const ConfigFile& file, Config& config);

/// The section that gives these settings, as YAML with every key.
std::string text_of(const Settings& settings);

}  // namespace rasterfeed::scene
