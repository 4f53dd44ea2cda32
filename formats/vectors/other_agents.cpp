#include <algorithm>
#include <tuple>

#include "formats/core/steps.h"
#include "formats/vectors/keys.h"

namespace rasterfeed::vectors {
namespace {

/// The agents around the subject that l5kit's vectors describe.
class OtherAgents {
 public:
  /// Takes the nearest agents of the present frame, and then the nearest of the history.
  void choose(const View& view, const Settings& settings);

  std::size_t size() const { return places_.size(); }
  /// Of an agent's rows in the history, the one that is nearest to the subject.
  StateRef nearest_state(std::size_t agent) const { return {false, nearest_[agent].row}; }

  /// These call `visit(place, state)` for each state, with its place in an array of agents by steps.
  template <typename Visit>
  void visit_history(const View& view, const Visit& visit) const {
    visit_steps(view, 0, -1, settings_->history_num_frames_agents + 1, history_steps(view.config) + 1, visit);
  }
  template <typename Visit>
  void visit_future(const View& view, const Visit& visit) const {
    visit_steps(view, 1, 1, view.config.future_num_frames, view.config.future_num_frames, visit);
  }

  void write_poses(const View& view, const Keys& keys, const Record& record) const;
  void write_details(const View& view, const Keys& keys, const Record& record) const;

 private:
  struct Candidate {
    double distance;
    std::uint32_t step, row;
  };

  void add_candidates(const View& view, int step, std::uint64_t frame);

  template <typename Visit>
  void visit_steps(const View& view, int first, int direction, int count, std::size_t room, const Visit& visit) const {
    for (int i = 0; i < count && size() > 0; ++i) {
      const std::optional<std::uint64_t> frame = frame_of_step(view, first + direction * i);
      if (!frame) break;
      places_.visit_rows(view.world, *frame, [&](std::size_t agent, std::uint64_t row) {
        visit(agent * room + i, StateRef{false, row});
      });
    }
  }

  const Settings* settings_ = nullptr;
  TrackPlaces places_;
  std::vector<Candidate> candidates_;
  std::vector<Candidate> nearest_;  ///< For each agent that was taken.
};

/// Writes a state in the sample's own coordinates.
class PoseWriter {
 public:
  PoseWriter(const View& view, const Keys& keys, const PoseKeys& poses, const Record& record)
      : view_(view),
        agent_from_world_(keys.common.sample_from_world(record)),
        positions_(record.values(poses.positions)),
        yaws_(record.values(poses.yaws)),
        extents_(record.values(poses.extents)),
        available_(record.values(poses.availability)) {}

  void operator()(std::size_t place, StateRef ref) const {
    const SampleAugmentation& augmentation = view_.augmentation;
    const auto [position, world_yaw] = view_.world.state(ref);
    const auto x = static_cast<float>(apply(agent_from_world_, 0, position.x, position.y));
    const auto y = static_cast<float>(apply(agent_from_world_, 1, position.x, position.y));
    float yaw = wrapped_difference(static_cast<float>(world_yaw), static_cast<float>(view_.subject.state.yaw));
    if (augmentation.moves) yaw = augmented_yaw(augmentation, yaw);
    const Extent& extent = view_.world.scene().agents.extents[ref.at];
    if (!std::isfinite(x + y + yaw + extent[0] + extent[1])) view_.world.refuse(ref);
    positions_[2 * place] = x;
    positions_[2 * place + 1] = y;
    yaws_[place] = yaw;
    for (const int axis : {0, 1}) extents_[2 * place + axis] = extent[axis] * static_cast<float>(augmentation.scale);
    available_[place] = true;
  }

 private:
  const View& view_;
  Matrix<3> agent_from_world_;
  float *positions_, *yaws_, *extents_;
  bool* available_;
};

void OtherAgents::add_candidates(const View& view, int step, std::uint64_t frame) {
  // l5kit's vectoriser takes 0.5 whatever the config says.
  const float threshold =
      view.world.conventions().follows_l5kit ? 0.5F : static_cast<float>(view.config.filter_agents_threshold);
  const Agents agents = view.world.scene().agents;
  const Point centre = view.subject.state.position;
  const double reach = settings_->max_agents_distance;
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

void OtherAgents::choose(const View& view, const Settings& settings) {
  settings_ = &settings;
  const World& world = view.world;
  const auto most = static_cast<std::size_t>(settings.other_agents_num);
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

void OtherAgents::write_poses(const View& view, const Keys& keys, const Record& record) const {
  if (record.has(keys.futures)) visit_future(view, PoseWriter(view, keys, keys.others_future, record));
  if (!record.has(keys.others)) return;
  const PoseKeys& past = keys.others_past;
  visit_history(view, PoseWriter(view, keys, past, record));
  const std::size_t poses = size() * keys.past;
  write_polyline(record.values(past.positions), record.values(past.yaws), poses,
                 record.values(keys.others_polyline.values));
  std::copy_n(record.values(past.availability), poses, record.values(keys.others_polyline.available));

  std::int64_t* const types = record.values(keys.others_types);
  std::int64_t* const ids = record.values(keys.others_ids);
  std::fill_n(ids, keys.agents, -1);
  for (std::size_t agent = 0; agent < size(); ++agent) {
    // A track's class can change, and l5kit takes it from this row.
    types[agent] = static_cast<std::int64_t>(view.world.scene().agents.classes[nearest_state(agent).at]);
    ids[agent] = static_cast<std::int64_t>(view.world.track_id(places_.track_at(agent)));
  }
}

void OtherAgents::write_details(const View& view, const Keys& keys, const Record& record) const {
  const World& world = view.world;
  if (record.has(keys.measured)) {
    const Matrix<3> matrix = keys.common.sample_from_world(record);
    visit_history(view, VelocityWriter{world, matrix, record.values(keys.past_velocities)});
    visit_future(view, VelocityWriter{world, matrix, record.values(keys.future_velocities)});
  }
  if (!record.has(keys.attributes)) return;
  for (const AttributeField& key : keys.track_attributes) {
    const AttributeWriter write(world, key, record);
    for (std::size_t agent = 0; agent < size(); ++agent) write(agent, nearest_state(agent));
  }
  for (const AttributeField& key : keys.past_attributes) visit_history(view, AttributeWriter(world, key, record));
  for (const AttributeField& key : keys.future_attributes) visit_future(view, AttributeWriter(world, key, record));
}

}  // namespace

void write_other_agents(const View& view, const Keys& keys, const Record& record) {
  if (!record.has(keys.others) && !record.has(keys.futures) && !record.has(keys.measured) &&
      !record.has(keys.attributes))
    return;
  static thread_local OtherAgents others;
  others.choose(view, keys.settings);
  others.write_poses(view, keys, record);
  others.write_details(view, keys, record);
}

}  // namespace rasterfeed::vectors
