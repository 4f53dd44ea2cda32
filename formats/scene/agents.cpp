// Writes the agents' keys. The store holds states frame by frame, so that is the order in which they are read.
#include <algorithm>

#include "formats/scene/chosen_agents.h"
#include "formats/scene/writers.h"

namespace rasterfeed::scene {
namespace {

/// -1 is the id of Lyft's ego.
constexpr std::int64_t padding_id = -2;

/// The arrays of the past or the future. One that the record lacks is null.
template <typename Real>
struct PathArrays {
  PathArrays(const Sample& sample, const PathKeys& keys, const Fields::Group& group) : steps(keys.steps) {
    const Record& record = sample.record;
    if (record.has(group)) {
      positions = keys.positions.as<Real>().in(record);
      yaws = keys.yaws.in(record);
      velocities = keys.velocities.in(record);
      valid = keys.valid.in(record);
      times = record.values(keys.times);
    }
    if (record.has(sample.keys.heights)) z = keys.z.as<Real>().in(record);
    if (record.has(sample.keys.step_sizes)) sizes = keys.sizes.in(record);
    if (record.has(sample.keys.velocity_flags)) has_velocity = keys.has_velocity.in(record);
    if (!record.has(sample.keys.attributes)) return;
    for (const auto& [attribute, key] : keys.attributes)
      attributes.emplace_back(sample.view.world, attribute, key.in(record));
  }

  bool has_extras() const { return z != nullptr || sizes != nullptr || !attributes.empty(); }
  bool is_wanted() const { return positions != nullptr || has_velocity != nullptr || has_extras(); }

  std::size_t steps;
  Real* positions = nullptr;
  Real* z = nullptr;
  float *yaws = nullptr, *velocities = nullptr, *sizes = nullptr, *times = nullptr;
  bool *valid = nullptr, *has_velocity = nullptr;
  std::vector<AttributeWriter> attributes;
};

/// An agent's latest state so far, from which the next one's velocity follows where none was measured.
struct LastState {
  static constexpr std::size_t none = SIZE_MAX;

  const Step* step = nullptr;
  Point position{};
  std::size_t lacks_velocity = none;  ///< Its place in the past's arrays, if it is a first state without a velocity.
};

template <typename Real>
class PathWriter {
 public:
  PathWriter(const Sample& sample, const StateReader& states, const ChosenAgents& chosen, std::vector<LastState>& last)
      : sample_(sample), frame_(sample.frame), states_(states), agents_(chosen.all()), rows_(chosen.rows()) {
    last.assign(chosen.all().size(), {});
    last_ = last;
  }

  void write() {
    const Step& lead_in = sample_.timeline.lead_in();
    visit(lead_in, [&](std::size_t row, std::uint32_t track, const StepState& state) {
      last_[row] = {&lead_in, pose_of(track, state, true).position};
    });
    write_path(sample_.timeline.past(), {sample_, sample_.keys.past, sample_.keys.agents}, true);
    if (const PathArrays<Real> future(sample_, sample_.keys.future, sample_.keys.futures); future.is_wanted()) {
      write_path(sample_.timeline.future(), future, false);
    }
  }

 private:
  /// Visits only the first of a track's states at the step.
  template <typename Visit>
  void visit(const Step& step, const Visit& visit) const {
    const auto is_chosen = [rows = rows_.data()](std::uint32_t track) { return rows[track] != ChosenAgents::no_row; };
    states_.visit(step, is_chosen, [&](std::uint32_t track, const StepState& state) {
      if (const std::size_t row = rows_[track]; last_[row].step != &step) visit(row, track, state);
    });
  }

  [[gnu::flatten]] void write_path(std::span<const Step> steps, const PathArrays<Real>& path, bool is_past) {
    const bool has_extras = path.has_extras();
    for (std::size_t number = 0; number < steps.size(); ++number) {
      const Step& step = steps[number];
      if (path.times != nullptr) path.times[number] = static_cast<float>(step.seconds);
      visit(step, [&](std::size_t row, std::uint32_t track, const StepState& state) {
        const std::size_t place = row * path.steps + number;
        const State pose = pose_of(track, state, is_past);
        if (path.positions != nullptr) {
          frame_.write_position(pose.position.x, pose.position.y, path.positions + 2 * place);
          path.yaws[place] = frame_.yaw_of(pose.yaw);
          path.valid[place] = true;
        }
        LastState& last = last_[row];
        Point velocity = states_.measured_velocity_of(state);
        if (!std::isfinite(velocity.x + velocity.y) && last.step != nullptr)
          velocity = velocity_since(last, step, track, pose);
        const bool has_velocity = std::isfinite(velocity.x + velocity.y);
        if (has_velocity) write_velocity(path, place, velocity);
        // An agent's first state takes the velocity of its second, unless that lies in the future.
        if (has_velocity && is_past && last.lacks_velocity != LastState::none)
          write_velocity(path, last.lacks_velocity, velocity);
        last = {&step, pose.position, has_velocity ? LastState::none : place};
        if (has_extras) write_extras(path, place, state);
      });
    }
    if (sample_.keys.settings.is_recorded) write_recorded(steps, path);
  }

  /// Puts the file's own times and states in place of the corrected ones. States that are not valid stay so.
  [[gnu::noinline]] void write_recorded(std::span<const Step> steps, const PathArrays<Real>& path) const {
    const std::span<const std::int64_t> timestamps = sample_.view.world.scene().timestamps;
    const auto now = static_cast<std::uint64_t>(timestamps[sample_.view.subject.frame]);
    const auto is_frame = [](const Step& step) { return step.exists && step.share == 0; };
    for (std::size_t number = 0; path.times != nullptr && number < steps.size(); ++number) {
      if (!is_frame(steps[number])) continue;
      const auto since = static_cast<std::int64_t>(static_cast<std::uint64_t>(timestamps[steps[number].frame]) - now);
      path.times[number] = static_cast<float>(static_cast<double>(since) / 1e9);
    }
    for (std::size_t row = 0; row < agents_.size(); ++row) {
      const std::span<const RawState> states = sample_.recorded.states_of(agents_[row].track);
      auto state = states.begin();
      for (std::size_t number = 0; state != states.end() && number < steps.size(); ++number) {
        if (!is_frame(steps[number])) continue;
        while (state != states.end() && state->frame < steps[number].frame) ++state;
        if (state != states.end() && state->frame == steps[number].frame)
          write_recorded(*state, path, row * path.steps + number);
      }
    }
  }

  void write_recorded(const RawState& state, const PathArrays<Real>& path, std::size_t place) const {
    if (path.positions != nullptr) {
      frame_.write_position(state.x, state.y, path.positions + 2 * place);
      path.yaws[place] = frame_.yaw_of(state.yaw);
    }
    if (std::isfinite(state.velocity_x + state.velocity_y))
      write_velocity(path, place, {state.velocity_x, state.velocity_y});
    if (path.z != nullptr) path.z[place] = static_cast<Real>(frame_.scale * (state.z - frame_.z));
    if (path.sizes == nullptr) return;
    float* size = path.sizes + 3 * place;
    for (const float side : {state.length, state.width, state.height})
      *size++ = static_cast<float>(frame_.scale * side);
  }

  void write_velocity(const PathArrays<Real>& path, std::size_t place, Point velocity) const {
    if (path.velocities != nullptr) frame_.write_velocity(velocity, path.velocities + 2 * place);
    if (path.has_velocity != nullptr) path.has_velocity[place] = true;
  }

  [[gnu::noinline]] void write_extras(const PathArrays<Real>& path, std::size_t place, const StepState& state) const {
    if (path.z != nullptr) path.z[place] = static_cast<Real>(frame_.scale * (states_.z_of(state) - frame_.z));
    if (path.sizes != nullptr) states_.write_size(state.from, frame_.scale, path.sizes + 3 * place);
    for (const AttributeWriter& write : path.attributes) write(place, state.from);
  }

  /// Where the ego was before a perturbation moved it, if this is the ego of such a sample.
  std::optional<State> unperturbed(std::uint32_t track) const {
    const auto& before = sample_.view.world.scene().unperturbed;
    if (!before || track != states_.ego_track()) return std::nullopt;
    return State{{before->pose.x, before->pose.y}, before->pose.yaw};
  }

  /// A perturbation moves the ego at present, and so leaves the steps that lead up to the present as they were.
  [[gnu::always_inline]] State pose_of(std::uint32_t track, const StepState& state, bool is_past) const {
    return state.share == 0 || !is_past ? states_.pose_of(state) : interpolated_past_pose_of(track, state);
  }

  [[gnu::noinline]] State interpolated_past_pose_of(std::uint32_t track, const StepState& state) const {
    const std::optional<State> before = unperturbed(track);
    const std::uint64_t now = sample_.view.subject.frame;
    const bool ends_at_present =
        state.to.ego ? state.to.at == now : state.to.at >= sample_.view.world.rows_in(now).begin;
    if (!before || !ends_at_present) return states_.pose_of(state);
    return StateReader::between(states_.pose_of({state.from, {}, 0}), *before, state.share);
  }

  [[gnu::noinline]] Point velocity_since(const LastState& last, const Step& step, std::uint32_t track,
                                         const State& pose) const {
    const double seconds = step.seconds - last.step->seconds;
    const std::optional<State> before = step.seconds == 0 ? unperturbed(track) : std::nullopt;
    const Point end = before ? before->position : pose.position;
    const Point velocity{(end.x - last.position.x) / seconds, (end.y - last.position.y) / seconds};
    if (!before) return velocity;
    // A perturbed vehicle keeps its speed, and its velocity turns with it.
    const double cosine = std::cos(pose.yaw - before->yaw);
    const double sine = std::sin(pose.yaw - before->yaw);
    return {cosine * velocity.x - sine * velocity.y, sine * velocity.x + cosine * velocity.y};
  }

  const Sample& sample_;
  const SampleFrame frame_;
  const StateReader& states_;
  std::span<const ChosenAgent> agents_;
  std::span<const std::uint32_t> rows_;
  std::span<LastState> last_;
};

void write_descriptions(const Sample& sample, const StateReader& states, std::span<const ChosenAgent> agents,
                        std::size_t room) {
  const Keys& keys = sample.keys;
  const Record& record = sample.record;
  std::fill_n(keys.track_ids.in(record), room, padding_id);
  for (std::size_t row = 0; row < agents.size(); ++row) {
    const ChosenAgent& agent = agents[row];
    keys.track_ids.in(record)[row] = agent.id;
    keys.roles.in(record)[row] = static_cast<std::int64_t>(agent.role);
    keys.is_target.in(record)[row] = agent.is_target;
    keys.is_ego.in(record)[row] = agent.track == states.ego_track();
    keys.agent_valid.in(record)[row] = true;
    keys.classes.in(record)[row] = static_cast<std::int64_t>(states.class_of(agent.latest));
    states.write_size(agent.latest, sample.frame.scale, keys.sizes.in(record) + 3 * row);
  }
}

}  // namespace

void write_agents(const Sample& sample) {
  const Keys& keys = sample.keys;
  Record& record = sample.record;
  const auto groups = {&keys.agents,         &keys.futures,    &keys.heights,     &keys.step_sizes,
                       &keys.velocity_flags, &keys.attributes, &keys.track_names, &keys.track_labels};
  if (std::ranges::none_of(groups, [&](const Fields::Group* group) { return record.has(*group); })) return;

  static thread_local ChosenAgents chosen;
  static thread_local std::vector<LastState> last;
  const StateReader states(sample.view);
  chosen.choose(sample.view, keys.settings, sample.timeline, states, sample.recorded);
  const std::span<const ChosenAgent> agents = chosen.all();
  if (agents.size() > limits::vector_elements) {
    fail_input("it has {} agents, and the limit is {}; give scene.agents a count or a smaller radius", agents.size(),
               limits::vector_elements);
  }
  const std::size_t room = keys.agent_axis.resize(record, agents.size());
  if (record.has(keys.agents)) write_descriptions(sample, states, agents, room);
  write_track_labels(sample, chosen, room);
  for (const auto& [attribute, key] : keys.track_attributes) {
    if (!record.has(keys.attributes)) break;
    const AttributeWriter write(sample.view.world, attribute, key.in(record));
    for (std::size_t row = 0; row < agents.size(); ++row) write(row, agents[row].latest);
  }
  if (keys.settings.frame == Frame::world) {
    PathWriter<double>(sample, states, chosen, last).write();
  } else {
    PathWriter<float>(sample, states, chosen, last).write();
  }
}

}  // namespace rasterfeed::scene
