// Writes the agents' pasts and futures. The store holds states frame by frame, so they are read in that order.
#include <algorithm>
#include <utility>

#include "formats/scene/chosen_agents.h"
#include "formats/scene/writers.h"

namespace rasterfeed::scene {
namespace {

/// The arrays of some steps, with a row for each agent.
template <typename Real>
struct Path {
  /// Arrays that no key shows, for steps that velocities are derived from.
  Path(std::span<const Step> own_steps, std::size_t agents)
      : steps(own_steps),
        unseen(std::make_unique<std::byte[]>(agents * steps.size() * (2 * sizeof(Real) + 3 * sizeof(float) + 1))) {
    const std::size_t states = agents * steps.size();
    positions = reinterpret_cast<Real*>(unseen.get());
    velocities = reinterpret_cast<float*>(positions + 2 * states);
    yaws = velocities + 2 * states;
    valid = reinterpret_cast<bool*>(yaws + states);
  }

  Path(const Sample& sample, std::span<const Step> own_steps, std::size_t agents, const PathKeys& keys,
       const Fields::Group& group)
      : Path(own_steps, sample.record.has(group) ? 0 : agents) {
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

  std::span<const Step> steps;
  std::unique_ptr<std::byte[]> unseen;
  Real* positions;
  float *yaws, *velocities;
  bool* valid;
  // These are null if the record lacks them.
  Real* z = nullptr;
  float *sizes = nullptr, *times = nullptr;
  bool* has_velocity = nullptr;
  std::vector<AttributeWriter> attributes;
};

template <typename Real>
class PathWriter {
 public:
  PathWriter(const Sample& sample, const StateReader& states, const ChosenAgents& chosen)
      : sample_(sample), frame_(sample.frame), states_(states), agents_(chosen.all()), rows_(chosen.rows()) {}

  void write() {
    const Keys& keys = sample_.keys;
    const auto groups = {&keys.futures, &keys.heights, &keys.step_sizes, &keys.velocity_flags, &keys.attributes};
    const bool has_future = std::ranges::any_of(groups, [this](auto* group) { return sample_.record.has(*group); });
    const Path<Real> past(sample_, sample_.timeline.past(), agents_.size(), keys.past, keys.agents);
    const Path<Real> future(sample_, sample_.timeline.future().first(has_future ? keys.future.steps : 0),
                            agents_.size(), keys.future, keys.futures);
    const bool is_past_measured = write_states(past);
    if (!write_states(future) || !is_past_measured) {
      const Path<Real> lead_in({&sample_.timeline.lead_in(), 1}, agents_.size());
      write_states(lead_in);
      for (std::size_t row = 0; row < agents_.size(); ++row) derive_velocities(row, {&lead_in, &past, &future});
    }
    if (!keys.settings.is_recorded) return;
    write_recorded(past);
    write_recorded(future);
  }

 private:
  /// Returns whether every velocity was measured. The others are left NaN.
  bool write_states(const Path<Real>& path) const {
    const std::size_t steps = path.steps.size();
    const auto is_chosen = [this](std::uint32_t track) { return rows_[track] != ChosenAgents::no_row; };
    float velocity_sum = 0;
    for (std::size_t number = 0; number < steps; ++number) {
      const Step& step = path.steps[number];
      if (path.times != nullptr) path.times[number] = static_cast<float>(step.seconds);
      const auto write_state = [&](std::uint32_t track, const StepState& state) {
        const std::size_t place = rows_[track] * steps + number;
        if (std::exchange(path.valid[place], true)) return;  // Of a track's states in one frame, the first counts.
        const State pose = state.share == 0 ? states_.pose_of(state) : interpolated_pose_of(track, state);
        const Velocity velocity = states_.measured_velocity_of(state);
        frame_.write_motion(pose.position, velocity, path.positions + 2 * place, path.velocities + 2 * place);
        path.yaws[place] = frame_.yaw_of(pose.yaw);
        velocity_sum += velocity.x + velocity.y;
        write_extras(path, place, state);
      };
      if (step.exists && step.share == 0) {
        states_.visit_trackless_ego(step, is_chosen, write_state);
        velocity_sum += write_frame(path, number);
      } else {
        states_.visit(step, is_chosen, write_state);
      }
    }
    if (path.has_velocity != nullptr) std::copy_n(path.valid, agents_.size() * steps, path.has_velocity);
    return std::isfinite(velocity_sum);
  }

  /// The same for the agent rows of a step that is a frame, which is where a sample's time goes. It returns the sum of
  /// their velocities.
  [[gnu::noinline]] float write_frame(const Path<Real>& path, std::size_t number) const {
    const World& world = sample_.view.world;
    const Rows rows = world.rows_in(path.steps[number].frame);
    const Agents agents = world.scene().agents.part(rows.begin, rows.size());
    const std::span<const Velocity> measured = velocities_in(rows);
    // Copies, which the compiler knows that the writing below cannot change.
    const SampleFrame frame = frame_;
    const std::span<const std::uint32_t> agent_rows = rows_.first(world.scene().track_ids.size());
    const auto threshold = static_cast<float>(sample_.view.config.filter_agents_threshold);
    const std::size_t steps = path.steps.size();
    const bool has_extras = path.has_extras();
    Real* const positions = path.positions + 2 * number;
    float* const velocities = path.velocities + 2 * number;
    float* const yaws = path.yaws + number;
    bool* const valid = path.valid + number;

    float velocity_sum = 0;
    for (std::size_t i = 0; i < agents.size(); ++i) {
      if (agents.tracks[i] >= agent_rows.size()) [[unlikely]]
        world.track_id(agents.tracks[i]);  // It reports the damage.
      const std::uint32_t agent = agent_rows[agents.tracks[i]];
      const std::size_t place = agent * steps;
      if (agent == ChosenAgents::no_row || !(agents.probabilities[i] > threshold) || valid[place]) continue;
      const Point position = agents.centroids[i];
      const Velocity velocity = measured[i];
      const float yaw = agents.yaws[i];
      if (!(std::abs(position.x + position.y + yaw) < 1e9)) [[unlikely]]
        world.refuse({false, rows.begin + i});
      valid[place] = true;
      frame.write_motion(position, velocity, positions + 2 * place, velocities + 2 * place);
      yaws[place] = frame.yaw_of(yaw);
      velocity_sum += velocity.x + velocity.y;
      if (has_extras) [[unlikely]]
        write_extras(path, place + number, {{false, rows.begin + i}, {}, 0});
    }
    return velocity_sum;
  }

  /// The measured velocities of consecutive agent rows, until the next call.
  std::span<const Velocity> velocities_in(Rows rows) const {
    const World& world = sample_.view.world;
    const std::span<const Velocity> stored = world.details().velocities;
    if (world.scene().source_rows.empty()) {
      const std::uint64_t first = world.stored_row(rows.begin).value_or(0);
      if (first + rows.size() <= stored.size()) return stored.subspan(first, rows.size());
    }
    static thread_local std::vector<Velocity> scratch;
    scratch.resize(rows.size());
    const std::span<Velocity> gathered = scratch;
    for (std::size_t i = 0; i < gathered.size(); ++i) {
      const std::uint64_t row = world.stored_row(rows.begin + i).value_or(UINT64_MAX);
      gathered[i] = row < stored.size() ? stored[row] : Velocity{};
    }
    return gathered;
  }

  [[gnu::noinline]] void write_extras(const Path<Real>& path, std::size_t place, StepState state) const {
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
  State interpolated_pose_of(std::uint32_t track, StepState state) const {
    const std::optional<State> before = unperturbed(track);
    const std::uint64_t now = sample_.view.subject.frame;
    const Rows present = state.to.ego ? Rows{now, now + 1} : sample_.view.world.rows_in(now);
    if (!before || state.to.at < present.begin || state.to.at >= present.end) return states_.pose_of(state);
    return StateReader::between(states_.pose_of({state.from, {}, 0}), *before, state.share);
  }

  /// A velocity that was not measured is the move since the agent's last state. An agent's first state takes the
  /// velocity of its second, unless that lies in the future.
  void derive_velocities(std::size_t row, std::initializer_list<const Path<Real>*> paths) const {
    const std::optional<State> before = unperturbed(agents_[row].track);
    const Real* last_position = nullptr;
    double last_seconds = 0;
    for (const Path<Real>* path : paths) {
      std::optional<std::size_t> lone;  // The place of a first state, while it has no velocity.
      for (std::size_t number = 0; number < path->steps.size(); ++number) {
        const std::size_t place = row * path->steps.size() + number;
        if (!path->valid[place]) continue;
        const double seconds = path->steps[number].seconds;
        const Real* const position = path->positions + 2 * place;
        float* const velocity = path->velocities + 2 * place;
        const bool is_measured = std::isfinite(velocity[0] + velocity[1]);
        if (!is_measured && last_position != nullptr) {
          const Point move = before && seconds == 0
                                 ? perturbed_move(*before, last_position, path->yaws[place])
                                 : Point{position[0] - last_position[0], position[1] - last_position[1]};
          velocity[0] = static_cast<float>(move.x / (seconds - last_seconds));
          velocity[1] = static_cast<float>(move.y / (seconds - last_seconds));
        }
        if (lone) {
          std::copy_n(velocity, 2, path->velocities + 2 * *lone);
          if (path->has_velocity != nullptr) path->has_velocity[*lone] = true;
        }
        lone = is_measured || last_position != nullptr ? std::nullopt : std::optional(place);
        if (lone) std::fill_n(velocity, 2, 0.0F);
        if (lone && path->has_velocity != nullptr) path->has_velocity[place] = false;
        last_position = position;
        last_seconds = seconds;
      }
    }
  }

  /// A perturbed vehicle keeps its speed, and its velocity turns with it.
  Point perturbed_move(const State& before, const Real* last_position, float yaw) const {
    std::array<double, 2> end{};
    frame_.write_position(before.position.x, before.position.y, end.data());
    const Point move{end[0] - last_position[0], end[1] - last_position[1]};
    const double turn = yaw - frame_.yaw_of(before.yaw);
    return {std::cos(turn) * move.x - std::sin(turn) * move.y, std::sin(turn) * move.x + std::cos(turn) * move.y};
  }

  /// Puts the file's own times and states in place of the corrected ones. States that are not valid stay so.
  void write_recorded(const Path<Real>& path) const {
    const std::span<const Step> steps = path.steps;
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
          write_recorded(*state, path, row * steps.size() + number);
      }
    }
  }

  void write_recorded(const RawState& state, const Path<Real>& path, std::size_t place) const {
    std::array<float, 2> velocity{};
    frame_.write_motion({state.x, state.y}, {state.velocity_x, state.velocity_y}, path.positions + 2 * place,
                        velocity.data());
    path.yaws[place] = frame_.yaw_of(state.yaw);
    if (std::isfinite(state.velocity_x + state.velocity_y)) {
      std::ranges::copy(velocity, path.velocities + 2 * place);
      if (path.has_velocity != nullptr) path.has_velocity[place] = true;
    }
    if (path.z != nullptr) path.z[place] = static_cast<Real>(frame_.scale * (state.z - frame_.z));
    if (path.sizes == nullptr) return;
    float* size = path.sizes + 3 * place;
    for (const float side : {state.length, state.width, state.height})
      *size++ = static_cast<float>(frame_.scale * side);
  }

  const Sample& sample_;
  const SampleFrame& frame_;
  const StateReader& states_;
  std::span<const ChosenAgent> agents_;
  std::span<const std::uint32_t> rows_;
};

}  // namespace

void write_paths(const Sample& sample, const StateReader& states, const ChosenAgents& chosen) {
  if (sample.keys.settings.frame == Frame::world) return PathWriter<double>(sample, states, chosen).write();
  PathWriter<float>(sample, states, chosen).write();
}

}  // namespace rasterfeed::scene
