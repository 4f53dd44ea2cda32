#include "producer/sample/fields/mtr_agents.h"

#include <algorithm>

#include "common/config/config.h"
#include "common/config/object_types.h"
#include "producer/sample/fields/mtr_frame.h"
#include "producer/sample/fields/mtr_objects.h"

namespace rasterfeed {
namespace {

/// A state as MTR's preprocessing keeps it. One that is not valid is zeros, unless the file has values for it.
struct SourceState {
  double x, y;
  float z, length, width, height, heading;
  Velocity velocity;
  bool valid;
};

class MtrAgentWriter {
 public:
  MtrAgentWriter(const View& view, const MtrObjects& objects, const Record& record)
      : view_(view),
        world_(view.world),
        objects_(objects),
        record_(record),
        origin_(rounding_origin(view.subject.state.position)),
        frame_(view, origin_),
        past_(view.config.history_num_frames + 1),
        future_(view.config.future_num_frames) {}

  void write_centre() const {
    const std::size_t centre = objects_.centre();
    const std::string_view id = world_.scene().id;
    write_text(id.empty() ? std::to_string(world_.scene().number) : id, record_.values<std::uint8_t>("scenario_id"),
               scenario_id_bytes);
    *record_.values<std::int64_t>("track_index_to_predict") = static_cast<std::int64_t>(centre);
    *record_.values<std::int64_t>("center_objects_id") = id_of(centre);
    write_type(type_of(centre), record_.values<std::uint8_t>("center_objects_type"));
    float* const mask = record_.values<float>("center_gt_trajs_mask");
    write_future(centre, record_.values<float>("center_gt_trajs"), mask);
    for (int i = 0; i < future_; ++i) {
      if (mask[i] != 0) *record_.values<float>("center_gt_final_valid_idx") = static_cast<float>(i);
    }
    float* const source = record_.values<float>("center_gt_trajs_src");
    for (int step = 0; step < past_ + future_; ++step) {
      const SourceState s = source_state(centre, step);
      const std::array values = {static_cast<float>(s.x),
                                 static_cast<float>(s.y),
                                 std::isnan(s.z) ? 0 : s.z,
                                 s.length,
                                 s.width,
                                 s.height,
                                 s.heading,
                                 s.velocity.x,
                                 s.velocity.y,
                                 s.valid ? 1.0F : 0.0F};
      std::ranges::copy(values, source + step * values.size());
    }
    std::copy_n(source + objects_.present() * 10, 10, record_.values<float>("center_objects_world"));
  }

  void write_pasts() const {
    static thread_local std::vector<float> times;
    times.resize(past_);
    for (int step = 0; step < past_; ++step) times[step] = seconds_at(step);
    for (std::size_t object = 0; object < objects_.size(); ++object) {
      const ObjectType type = type_of(object);
      record_.values<std::int64_t>("obj_ids")[object] = id_of(object);
      write_type(type, record_.values<std::uint8_t>("obj_types") + object * object_type_bytes);
      write_past(object, type, times);
    }
  }

  void write_futures() const {
    for (std::size_t object = 0; object < objects_.size(); ++object) {
      write_future(object, record_.values<float>("obj_trajs_future_state") + object * future_ * 4,
                   record_.values<float>("obj_trajs_future_mask") + object * future_);
    }
  }

 private:
  static void write_text(std::string_view text, std::uint8_t* to, std::size_t room) {
    std::copy_n(text.begin(), std::min(text.size(), room), to);
  }
  static void write_type(ObjectType type, std::uint8_t* to) {
    write_text(object_type_names[static_cast<std::size_t>(type)], to, object_type_bytes);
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

  /// Since the oldest step, which in Waymo's scenarios is the first frame.
  float seconds_at(int step) const {
    int first = 0;
    while (!objects_.frame(first)) ++first;
    const double unseen = view_.config.step_time * view_.config.history_step_size * first;
    if (step <= first) return static_cast<float>(unseen);
    const auto time_of = [this](int at) {
      return static_cast<std::uint64_t>(world_.scene().timestamps[objects_.frame(at).value()]);
    };
    return static_cast<float>(unseen +
                              static_cast<double>(static_cast<std::int64_t>(time_of(step) - time_of(first))) / 1e9);
  }

  SourceState source_state(std::size_t object, int step) const {
    const std::optional<std::uint64_t> frame = objects_.frame(step);
    const RawState* raw = frame ? world_.details().raw_state(objects_.track(object), *frame) : nullptr;
    const std::optional<StateRef> ref = objects_.state(object, step);
    if (!ref) {
      if (raw == nullptr || raw->valid != 0) return {.velocity = {0, 0}};
      return {raw->x,      raw->y,   static_cast<float>(raw->z),         raw->length, raw->width,
              raw->height, raw->yaw, {raw->velocity_x, raw->velocity_y}, false};
    }
    const auto [position, yaw] = world_.state(*ref);
    const auto& ego = view_.subject.ego ? view_.subject.extent : world_.conventions().ego_extent;
    Extent extent =
        ref->ego ? Extent{float(ego[0]), float(ego[1]), float(ego[2])} : world_.scene().agents.extents[ref->at];
    // A few of Waymo's boxes have a negative side, and MTR passes that on.
    if (raw != nullptr && raw->valid != 0 && !ref->ego && world_.stored_row(ref->at))
      extent = {raw->length, raw->width, raw->height};
    if (!std::isfinite(static_cast<float>(position.x + position.y + yaw) + extent[0] + extent[1] + extent[2]))
      world_.refuse(*ref);
    return {position.x,
            position.y,
            static_cast<float>(world_.z_of(*ref)),
            extent[0],
            extent[1],
            extent[2],
            static_cast<float>(yaw),
            objects_.velocity(view_, object, step),
            true};
  }

  MtrFrame::Pair position_of(double x, double y) const {
    return frame_.position(static_cast<float>(x - origin_.x), static_cast<float>(y - origin_.y));
  }

  void write_past(std::size_t object, ObjectType type, std::span<const float> times) const {
    // MTR compares the type with a misspelt name, so its checkpoints have never seen the pedestrian flag set.
    const bool is_ego = objects_.track(object) == world_.scene().ego_track;
    const std::array flags = {type == ObjectType::vehicle,
                              type == ObjectType::pedestrian && view_.config.mtr.fix_pedestrian_flag,
                              type == ObjectType::cyclist, object == objects_.centre(), is_ego};
    const auto seconds = static_cast<float>(view_.config.step_time * view_.config.history_step_size);
    const auto velocity_of = [this](const SourceState& state) {
      return frame_.velocity(state.velocity.x, state.velocity.y);
    };
    MtrFrame::Pair before{};
    for (int step = 0; step < past_; ++step) {
      const SourceState state = source_state(object, step);
      const MtrFrame::Pair velocity = velocity_of(state);
      // MTR subtracts velocities whether they are valid or not. The oldest step gets the acceleration of the next.
      const MtrFrame::Pair earlier = step == 0 ? velocity : before;
      const MtrFrame::Pair later = step == 0 ? velocity_of(source_state(object, 1)) : velocity;
      before = velocity;
      if (!state.valid) continue;

      const std::size_t place = object * past_ + step;
      const auto [x, y] = position_of(state.x, state.y);
      const std::array position = {x, y, frame_.height(state.z)};
      float* to =
          std::ranges::copy(position, record_.values<float>("obj_trajs") + place * mtr_features(view_.config)).out;
      for (const float side : {state.length, state.width, state.height}) *to++ = frame_.length(side);
      to = std::ranges::copy(flags, to).out;
      to[step] = 1;
      const float heading = frame_.heading(state.heading);
      std::ranges::copy(std::array{times[step], std::sin(heading), std::cos(heading), velocity[0], velocity[1],
                                   (later[0] - earlier[0]) / seconds, (later[1] - earlier[1]) / seconds},
                        to + past_);
      record_.values<bool>("obj_trajs_mask")[place] = true;
      std::ranges::copy(position, record_.values<float>("obj_trajs_pos") + place * 3);
      std::ranges::copy(position, record_.values<float>("obj_trajs_last_pos") + object * 3);
    }
  }

  void write_future(std::size_t object, float* states, float* mask) const {
    for (int i = 0; i < future_; ++i) {
      const std::optional<StateRef> ref = objects_.state(object, past_ + i);
      if (!ref) continue;
      const Point position = world_.state(*ref).position;
      const Velocity velocity = objects_.velocity(view_, object, past_ + i);
      const auto [x, y] = position_of(position.x, position.y);
      const auto [velocity_x, velocity_y] = frame_.velocity(velocity.x, velocity.y);
      if (!std::isfinite(x + y)) world_.refuse(*ref);
      std::ranges::copy(std::array{x, y, velocity_x, velocity_y}, states + 4 * i);
      mask[i] = 1;
    }
  }

  const View& view_;
  const World& world_;
  const MtrObjects& objects_;
  const Record& record_;
  Point origin_;
  MtrFrame frame_;
  int past_, future_;  ///< The steps of each. The past includes the present.
};

}  // namespace

void write_mtr_agents(const View& view, const Record& record) {
  const bool has_future = record.has(Part::mtr_centre) || record.has(Part::mtr_futures);
  if (!has_future && !record.has(Part::mtr_objects)) return;
  static thread_local MtrObjects objects;
  objects.choose(view, view.config.history_num_frames + 1 + (has_future ? view.config.future_num_frames : 0));
  const MtrAgentWriter writer(view, objects, record);
  if (record.has(Part::mtr_centre)) writer.write_centre();
  if (record.has(Part::mtr_objects)) writer.write_pasts();
  if (record.has(Part::mtr_futures)) writer.write_futures();
}

}  // namespace rasterfeed
