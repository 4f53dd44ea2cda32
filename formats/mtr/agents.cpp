#include <algorithm>

#include "formats/mtr/frame.h"
#include "formats/mtr/keys.h"
#include "formats/mtr/objects.h"
#include "producer/sample/world/motion.h"

namespace rasterfeed::mtr {
namespace {

/// A state as MTR's preprocessing stores it. An invalid state is zeros, unless the file has values for it.
struct SourceState {
  double x, y;
  float z, length, width, height, heading;
  Velocity velocity;
  bool valid;
};

struct StepTime {
  float since_oldest;  ///< In Waymo's scenarios, the oldest step is the first frame.
  float since_last;    ///< The oldest step copies the next step's value.
};

/// Writes the values one after another, and returns their end.
template <typename... Values>
float* put(float* to, Values... values) {
  ((*to++ = static_cast<float>(values)), ...);
  return to;
}

class AgentWriter {
 public:
  AgentWriter(const View& view, const Keys& keys, const Objects& objects, const Record& record)
      : view_(view),
        world_(view.world),
        keys_(keys),
        objects_(objects),
        record_(record),
        origin_(rounding_origin(view.subject.state.position)),
        frame_(view, origin_),
        past_(view.config.history_num_frames + 1),
        future_(view.config.future_num_frames) {}

  void write_centre() const {
    const std::size_t centre = objects_.centre();
    const std::string_view id = world_.scene().id;
    write_text(id.empty() ? std::to_string(world_.scene().number) : id, record_.values(keys_.scenario_id),
               Keys::id_bytes);
    *record_.values(keys_.track_index_to_predict) = static_cast<std::int64_t>(centre);
    *record_.values(keys_.center_objects_id) = id_of(centre);
    write_type(type_of(centre), record_.values(keys_.center_objects_type));
    float* const mask = record_.values(keys_.center_gt_trajs_mask);
    write_futures_of(centre, 1, record_.values(keys_.center_gt_trajs), mask);
    for (int i = 0; i < future_; ++i) {
      if (mask[i] != 0) *record_.values(keys_.center_gt_final_valid_idx) = static_cast<float>(i);
    }
    float* const source = record_.values(keys_.center_gt_trajs_src);
    const std::span<const RawState> raw_states = raw_states_of(centre);
    for (int step = 0; step < past_ + future_; ++step) {
      const SourceState s = source_state(centre, step, raw_states);
      put(source + step * 10, s.x, s.y, std::isnan(s.z) ? 0 : s.z, s.length, s.width, s.height, s.heading, s.velocity.x,
          s.velocity.y, s.valid);
    }
    std::copy_n(source + objects_.present() * 10, 10, record_.values(keys_.center_objects_world));
  }

  void write_pasts() const {
    static thread_local std::vector<StepTime> times;
    find_times(times);
    prefetch_pasts();
    for (std::size_t object = 0; object < objects_.size(); ++object) {
      const ObjectType type = type_of(object);
      record_.values(keys_.obj_ids)[object] = id_of(object);
      write_type(type, record_.values(keys_.obj_types) + object * Keys::type_bytes);
      write_past(object, type, times);
    }
  }

  void write_futures() const {
    write_futures_of(0, objects_.size(), record_.values(keys_.obj_trajs_future_state),
                     record_.values(keys_.obj_trajs_future_mask));
  }

 private:
  static void write_text(std::string_view text, std::uint8_t* to, std::size_t room) {
    std::copy_n(text.begin(), std::min(text.size(), room), to);
  }
  static void write_type(ObjectType type, std::uint8_t* to) {
    write_text(object_type_names[static_cast<std::size_t>(type)], to, Keys::type_bytes);
  }

  /// One object's states lie far apart, and a shuffled sample finds none of them in the processor's cache.
  /// GCC drops the call of a function that only prefetches, unless it has been inlined.
  [[gnu::always_inline]] void prefetch_pasts() const {
    const Agents& agents = world_.scene().agents;
    const SceneDetails& details = world_.details();
    for (int step = 0; step < past_; ++step) {
      for (const std::uint32_t row : objects_.rows_at(step)) {
        if (row >= agents.tracks.size()) continue;
        __builtin_prefetch(&agents.centroids[row]);
        __builtin_prefetch(&agents.extents[row]);
        __builtin_prefetch(&agents.yaws[row]);
        const std::uint64_t stored = world_.stored_row(row).value_or(UINT64_MAX);
        if (stored < details.z.size()) __builtin_prefetch(&details.z[stored]);
        if (stored < details.velocities.size()) __builtin_prefetch(&details.velocities[stored]);
      }
    }
  }

  std::int64_t id_of(std::size_t object) const {
    const std::uint32_t track = objects_.track(object);
    return track == no_track ? -1 : static_cast<std::int64_t>(world_.track_id(track));
  }

  ObjectType type_of(std::size_t object) const {
    if (object == objects_.centre()) return object_type_of(view_.subject.agent_class);
    const StateRef ref = objects_.latest(object);
    return ref.ego ? ObjectType::vehicle : object_type_of(world_.scene().agents.classes[ref.at]);
  }

  /// Steps before the scene's start are taken to be as long as its first step.
  void find_times(std::vector<StepTime>& times) const {
    const Config& config = view_.config;
    const auto between = [&](int from, int to) {
      return seconds_between(world_, config, objects_.frame(from).value(), objects_.frame(to).value());
    };
    int first = 0;
    while (!objects_.frame(first)) ++first;
    const bool counts_frames = world_.conventions().has_nominal_rate || first + 1 == past_;
    const double first_step = counts_frames ? config.step_time * config.history_step_size : between(first, first + 1);
    times.resize(past_);
    for (int step = first; step < past_; ++step) {
      times[step] = {static_cast<float>(first_step * first + between(first, step)),
                     static_cast<float>(counts_frames || step == first ? first_step : between(step - 1, step))};
    }
  }

  std::span<const RawState> raw_states_of(std::size_t object) const {
    const std::span<const RawState> all = world_.details().raw_states;
    return {std::ranges::lower_bound(all, objects_.track(object), {}, &RawState::track),
            std::ranges::upper_bound(all, objects_.track(object), {}, &RawState::track)};
  }

  SourceState source_state(std::size_t object, int step, std::span<const RawState> raw_states) const {
    const RawState* raw = nullptr;
    if (!raw_states.empty() && objects_.frame(step)) {
      const auto found = std::ranges::find(raw_states, objects_.frame(step).value(), &RawState::frame);
      if (found != raw_states.end()) raw = &*found;
    }
    if (!objects_.has_state(object, step)) {
      if (raw == nullptr || raw->valid != 0) return {.velocity = {0, 0}};
      return {raw->x,      raw->y,   static_cast<float>(raw->z),         raw->length, raw->width,
              raw->height, raw->yaw, {raw->velocity_x, raw->velocity_y}, false};
    }
    const StateRef ref = objects_.state(object, step);
    const auto [position, yaw] = world_.state(ref);
    const auto& ego = view_.subject.ego ? view_.subject.extent : world_.conventions().ego_extent;
    Extent extent =
        ref.ego ? Extent{float(ego[0]), float(ego[1]), float(ego[2])} : world_.scene().agents.extents[ref.at];
    // A few of Waymo's boxes have a negative side, and MTR passes that on.
    if (raw != nullptr && raw->valid != 0 && !ref.ego && world_.stored_row(ref.at))
      extent = {raw->length, raw->width, raw->height};
    if (!std::isfinite(static_cast<float>(position.x + position.y + yaw) + extent[0] + extent[1] + extent[2]))
      world_.refuse(ref);
    return {position.x,
            position.y,
            static_cast<float>(world_.z_of(ref)),
            extent[0],
            extent[1],
            extent[2],
            static_cast<float>(yaw),
            objects_.velocity(view_, object, step),
            true};
  }

  void write_past(std::size_t object, ObjectType type, std::span<const StepTime> times) const {
    // MTR compares the type with a misspelt name, so its checkpoints have never seen the pedestrian flag set.
    const bool is_pedestrian = type == ObjectType::pedestrian && keys_.settings.fix_pedestrian_flag;
    const bool is_ego = objects_.track(object) == world_.scene().ego_track;
    const auto velocity_of = [this](const SourceState& state) {
      return frame_.velocity(state.velocity.x, state.velocity.y);
    };
    const std::span<const RawState> raw_states = raw_states_of(object);
    // MTR subtracts velocities whether they are valid or not. Only Waymo's samples must do the same.
    const bool counts_invalid = world_.conventions().has_nominal_rate;
    CentreFrame::Pair before{};
    int step_before = -1;
    for (int step = 0; step < past_; ++step) {
      const SourceState state = source_state(object, step, raw_states);
      if (!state.valid && !counts_invalid) continue;
      const CentreFrame::Pair velocity = velocity_of(state);
      const CentreFrame::Pair earlier = step_before < 0 ? velocity : before;
      // The oldest step gets the acceleration of the next.
      const bool takes_next = step == 0 && (counts_invalid || objects_.has_state(object, 1));
      const CentreFrame::Pair later = takes_next ? velocity_of(source_state(object, 1, raw_states)) : velocity;
      const bool follows_gap = step_before >= 0 && step_before < step - 1;
      const float seconds =
          follows_gap ? times[step].since_oldest - times[step_before].since_oldest : times[step].since_last;
      before = velocity;
      step_before = step;
      if (!state.valid) continue;

      const std::size_t place = object * past_ + step;
      const auto [x, y] =
          frame_.position(static_cast<float>(state.x - origin_.x), static_cast<float>(state.y - origin_.y));
      const float z = frame_.height(state.z);
      const float heading = frame_.heading(state.heading);
      float* to = record_.values(keys_.obj_trajs) + place * keys_.object_features;
      to = put(to, x, y, z, frame_.length(state.length), frame_.length(state.width), frame_.length(state.height));
      to = put(to, type == ObjectType::vehicle, is_pedestrian, type == ObjectType::cyclist, object == objects_.centre(),
               is_ego);
      to[step] = 1;
      put(to + past_, times[step].since_oldest, std::sin(heading), std::cos(heading), velocity[0], velocity[1],
          (later[0] - earlier[0]) / seconds, (later[1] - earlier[1]) / seconds);
      record_.values(keys_.obj_trajs_mask)[place] = true;
      put(record_.values(keys_.obj_trajs_pos) + place * 3, x, y, z);
      put(record_.values(keys_.obj_trajs_last_pos) + object * 3, x, y, z);
    }
  }

  /// Writes step by step, which is the order of the rows in the store.
  void write_futures_of(std::size_t first, std::size_t count, float* states, float* mask) const {
    // Local copies, so that the compiler knows that the loop's stores cannot change them.
    const CentreFrame frame = frame_;
    const Point origin = origin_;
    const std::size_t steps = future_;
    const std::size_t posed = objects_.posed();
    const std::span<const Point> centroids = world_.scene().agents.centroids;
    // Unless the scene was edited, its rows are also those of the measured velocities.
    const bool is_as_stored = world_.scene().source_rows.empty() && world_.stored_row(0) == 0;
    const std::span<const Velocity> measured = is_as_stored ? world_.details().velocities : std::span<const Velocity>();
    for (std::size_t i = 0; i < steps; ++i) {
      const int step = past_ + static_cast<int>(i);
      const std::uint32_t* const rows = objects_.rows_at(step).data();
      const std::uint32_t* const later_rows = objects_.rows_at(std::min(step + 2, past_ + future_ - 1)).data();
      for (std::size_t object = first; object < first + count; ++object) {
        if (later_rows[object] < centroids.size()) __builtin_prefetch(&centroids[later_rows[object]]);
        if (later_rows[object] < measured.size()) __builtin_prefetch(&measured[later_rows[object]]);
        // This repeats the usual cases of state() and velocity(). Calling them makes the agents' keys a quarter slower.
        if (rows[object] == Objects::absent) continue;
        const StateRef ref{object == posed, rows[object]};
        const Point position = ref.ego ? world_.state(ref).position : centroids[ref.at];
        Velocity velocity = !ref.ego && ref.at < measured.size() ? measured[ref.at] : Velocity{};
        if (!std::isfinite(velocity.x + velocity.y)) velocity = objects_.velocity(view_, object, step);
        const auto [x, y] =
            frame.position(static_cast<float>(position.x - origin.x), static_cast<float>(position.y - origin.y));
        const auto [velocity_x, velocity_y] = frame.velocity(velocity.x, velocity.y);
        if (!std::isfinite(x + y)) world_.refuse(ref);
        const std::size_t place = (object - first) * steps + i;
        put(states + 4 * place, x, y, velocity_x, velocity_y);
        mask[place] = 1;
      }
    }
  }

  const View& view_;
  const World& world_;
  const Keys& keys_;
  const Objects& objects_;
  const Record& record_;
  Point origin_;
  CentreFrame frame_;
  int past_, future_;  ///< The numbers of steps. The past includes the present.
};

}  // namespace

void write_agents(const View& view, const Keys& keys, const Record& record) {
  const bool has_future = record.has(keys.centre) || record.has(keys.futures);
  if (!has_future && !record.has(keys.objects)) return;
  static thread_local Objects objects;
  objects.choose(view, view.config.history_num_frames + 1 + (has_future ? view.config.future_num_frames : 0));
  const AgentWriter writer(view, keys, objects, record);
  if (record.has(keys.centre)) writer.write_centre();
  if (record.has(keys.objects)) writer.write_pasts();
  if (record.has(keys.futures)) writer.write_futures();
}

}  // namespace rasterfeed::mtr
