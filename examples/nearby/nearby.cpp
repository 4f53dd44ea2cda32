// A whole format, with a ragged axis: the agents near the subject, and for each the one that is nearest to it.
//
//   sample_params: {inputs: nearby}
//   nearby: {radius: 30}
#include <algorithm>
#include <cmath>

#include "formats/core/format.h"

namespace rasterfeed {
namespace {

class Nearby : public Format {
 public:
  struct Settings {
    double radius = 30;
  };

  static Settings parse(const ConfigFile& file, Config& /*config*/) {
    Settings settings;
    file.section("nearby").read("radius", settings.radius, 0, 1000);
    return settings;
  }

  Nearby(Settings settings, const FormatContext& context)
      : settings_(settings), common_(context.common), group_(context.fields.add_group()) {
    common_.add_identity_defaults(context.fields);
  }

  void write(const View& view, Record& record) const override {
    if (!record.has(group_)) return;
    const Agents agents = view.world.agents_in(view.subject.frame);
    const auto distance = [](Point a, Point b) { return std::hypot(a.x - b.x, a.y - b.y); };
    std::vector<std::size_t> rows;
    for (std::size_t row = 0; row < agents.size(); ++row) {
      const bool is_near = distance(agents.centroids[row], view.subject.state.position) < settings_.radius;
      const bool is_probable = agents.probabilities[row] > view.config.filter_agents_threshold;
      const std::uint32_t track = agents.tracks[row];
      if (is_near && is_probable && track != view.subject.track && !view.augmentation.drops(track)) rows.push_back(row);
    }

    record.resize(agent_, rows.size());
    const Matrix<3> sample_from_world = common_.sample_from_world(record);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const Point place = agents.centroids[rows[i]];
      for (const int axis : {0, 1}) {
        record.values(positions_)[2 * i + axis] = static_cast<float>(apply(sample_from_world, axis, place.x, place.y));
      }
      record.values(track_ids_)[i] = static_cast<std::int64_t>(view.world.track_id(agents.tracks[rows[i]]));
      const auto gap = [&](std::size_t row) {
        return row == rows[i] ? HUGE_VAL : distance(agents.centroids[row], place);
      };
      record.values(neighbours_)[i] = rows.size() > 1 ? std::ranges::min_element(rows, {}, gap) - rows.begin() : -1;
    }
    const auto gap = [&](std::size_t row) { return distance(agents.centroids[row], view.subject.state.position); };
    *record.values(nearest_) = rows.empty() ? -1 : std::ranges::min_element(rows, {}, gap) - rows.begin();
  }

 private:
  Settings settings_;
  const CommonKeys& common_;
  Fields::Group group_;
  RaggedAxis agent_ = group_.add_axis("nearby", limits::agents_a_frame);
  RaggedKey<float> positions_ = group_.add_ragged<float>("nearby_positions", Role::input, agent_, {2});
  RaggedKey<std::int64_t> track_ids_ = group_.add_ragged<std::int64_t>("nearby_track_ids", Role::identity, agent_);
  RaggedKey<std::int64_t> neighbours_ =
      group_.add_ragged<std::int64_t>("nearby_neighbours", Role::input, agent_, {}, {.indexes = agent_});
  Key<std::int64_t> nearest_ = group_.add<std::int64_t>("nearby_nearest", Role::input, {}, {.indexes = agent_});
};

constexpr ConfigKey nearby_keys[] = {{"nearby", "radius"}};

}  // namespace

extern const FormatType nearby_format = format_type<Nearby>({.name = "nearby", .config_keys = nearby_keys});

}  // namespace rasterfeed
