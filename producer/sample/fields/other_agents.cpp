#include "producer/sample/fields/other_agents.h"

#include <algorithm>
#include <tuple>

#include "producer/sample/fields/trajectory.h"

namespace rasterfeed {
namespace {

/// Four arrays of agents by steps.
struct AgentPoses {
  float* positions;
  float* yaws;
  float* extents;
  bool* available;
};

/// Writes a state in the sample's own coordinates.
class PoseWriter {
 public:
  PoseWriter(const View& view, const Record& record, AgentPoses poses)
      : view_(view), agent_from_world_(agent_from_world(record)), poses_(poses) {}

  void operator()(std::size_t place, StateRef ref) const {
    const SampleAugmentation& augmentation = view_.augmentation;
    const auto [position, world_yaw] = view_.world.state(ref);
    const auto x = static_cast<float>(apply(agent_from_world_, 0, position.x, position.y));
    const auto y = static_cast<float>(apply(agent_from_world_, 1, position.x, position.y));
    float yaw = wrapped_difference(static_cast<float>(world_yaw), static_cast<float>(view_.subject.state.yaw));
    if (augmentation.moves) yaw = augmented_yaw(augmentation, yaw);
    const Extent& extent = view_.world.scene().agents.extents[ref.at];
    if (!std::isfinite(x + y + yaw + extent[0] + extent[1])) view_.world.refuse(ref);
    poses_.positions[2 * place] = x;
    poses_.positions[2 * place + 1] = y;
    poses_.yaws[place] = yaw;
    for (const int axis : {0, 1})
      poses_.extents[2 * place + axis] = extent[axis] * static_cast<float>(augmentation.scale);
    poses_.available[place] = true;
  }

 private:
  const View& view_;
  Matrix<3> agent_from_world_;
  AgentPoses poses_;
};

}  // namespace

void OtherAgents::add_candidates(const View& view, int step, std::uint64_t frame) {
  // l5kit's vectoriser takes this threshold whatever the config says.
  constexpr float threshold = 0.5F;
  const Agents agents = view.world.scene().agents;
  const Point centre = view.subject.state.position;
  const double reach = view.config.vectors.max_agents_distance;
  const double surely_beyond = reach * reach * 1.001;
  for (auto [row, end] = view.world.rows_in(frame); row < end; ++row) {
    const double x = agents.centroids[row].x - centre.x;
    const double y = agents.centroids[row].y - centre.y;
    const double squared = x * x + y * y;
    if ((int{squared <= surely_beyond} & int{agents.probabilities[row] > threshold}) == 0) continue;
    const double distance = std::sqrt(squared);
    const std::uint32_t track = agents.tracks[row];
    if (distance < reach && track != view.subject.track && !view.augmentation.drops(track)) {
      candidates_.push_back({distance, static_cast<std::uint32_t>(step), static_cast<std::uint32_t>(row)});
    }
  }
}

void OtherAgents::choose(const View& view) {
  const World& world = view.world;
  const auto most = static_cast<std::size_t>(view.config.vectors.other_agents_num);
  const std::span<const std::uint32_t> tracks = world.scene().agents.tracks;
  candidates_.clear();
  add_candidates(view, 0, view.subject.frame);
  const std::size_t present = candidates_.size();
  for (int step = 1; step <= history_steps(view.config); ++step) {
    if (const auto frame = frame_of_step(view, -step)) add_candidates(view, step, *frame);
  }

  const auto is_nearer = [](const Candidate& a, const Candidate& b) {
    return std::tie(a.distance, a.step, a.row) < std::tie(b.distance, b.step, b.row);
  };
  const auto take_nearest = [&](std::span<Candidate> some) {
    const auto is_new = [&](const Candidate& candidate) { return !places_.has(tracks[candidate.row]); };
    some = some.first(std::partition(some.begin(), some.end(), is_new) - some.begin());
    std::ranges::sort(some, is_nearer);
    for (const Candidate& candidate : some) {
      if (size() < most && is_new(candidate)) places_.add(world, tracks[candidate.row]);
    }
  };
  places_.reset(world);
  take_nearest(std::span(candidates_).first(present));
  if (size() < most) take_nearest(std::span(candidates_).subspan(present));

  nearest_.assign(size(), {INFINITY, 0, 0});
  for (const Candidate& candidate : candidates_) {
    if (!places_.has(tracks[candidate.row])) continue;
    Candidate& nearest = nearest_[places_.place_of(tracks[candidate.row])];
    if (is_nearer(candidate, nearest)) nearest = candidate;
  }
}

void OtherAgents::write(const View& view, const Record& record) const {
  if (record.has(Part::other_futures)) {
    const AgentPoses future{record.values<float>("all_other_agents_future_positions"),
                            record.values<float>("all_other_agents_future_yaws"),
                            record.values<float>("all_other_agents_future_extents"),
                            record.values<bool>("all_other_agents_future_availability")};
    visit_future(view, PoseWriter(view, record, future));
  }
  if (!record.has(Part::other_agents)) return;
  const AgentPoses history{record.values<float>("all_other_agents_history_positions"),
                           record.values<float>("all_other_agents_history_yaws"),
                           record.values<float>("all_other_agents_history_extents"),
                           record.values<bool>("all_other_agents_history_availability")};
  visit_history(view, PoseWriter(view, record, history));
  const std::size_t poses = size() * (history_steps(view.config) + 1);
  write_polyline(history.positions, history.yaws, poses, record.values<float>("other_agents_polyline"));
  std::copy_n(history.available, poses, record.values<bool>("other_agents_polyline_availability"));

  std::int64_t* const types = record.values<std::int64_t>("all_other_agents_types");
  std::int64_t* const ids = record.values<std::int64_t>("all_other_agents_track_ids");
  std::fill_n(ids, view.config.vectors.other_agents_num, -1);
  for (std::size_t agent = 0; agent < size(); ++agent) {
    // A track's class can change, and l5kit takes it from this row.
    types[agent] = static_cast<std::int64_t>(view.world.scene().agents.classes[nearest_state(agent).at]);
    ids[agent] = static_cast<std::int64_t>(view.world.track_id(places_.track_at(agent)));
  }
}

}  // namespace rasterfeed
