#include "producer/sample/fields/requested_keys.h"

#include "common/base/fail.h"
#include "producer/sample/fields/trajectory.h"

namespace rasterfeed {
namespace {

/// Calls `visit(i, state)` for those of the subject's `count` steps from `first` on in which it has a state.
template <typename Visit>
void visit_subject(const View& view, int first, int direction, int count, const Visit& visit) {
  for (int i = 0; i < count; ++i) {
    const std::optional<std::uint64_t> frame = frame_of_step(view, first + direction * i);
    if (!frame) return;
    if (const std::optional<StateRef> ref = view.subject.find_in(view.world, *frame)) visit(i, *ref);
  }
}

template <typename Visit>
void visit_own_history(const View& view, const Visit& visit) {
  visit_subject(view, 0, -1, subject_history_steps(view.config) + 1, visit);
}

template <typename Visit>
void visit_own_future(const View& view, const Visit& visit) {
  visit_subject(view, 1, 1, view.config.future_num_frames, visit);
}

void write_measured_velocities(const View& view, const OtherAgents& others, const Record& record) {
  const auto into = [&view, matrix = agent_from_world(record)](float* values) {
    return [&view, matrix, values](std::size_t place, StateRef ref) {
      const Velocity velocity = view.world.velocity_of(ref);
      for (const int axis : {0, 1}) {
        values[2 * place + axis] = static_cast<float>(matrix[axis][0] * velocity.x + matrix[axis][1] * velocity.y);
      }
    };
  };
  if (record.has(Part::measured_velocities)) {
    visit_own_history(view, into(record.values<float>("history_measured_velocities")));
    visit_own_future(view, into(record.values<float>("target_measured_velocities")));
  }
  if (record.has(Part::others_measured_velocities)) {
    others.visit_history(view, into(record.values<float>("all_other_agents_history_measured_velocities")));
    others.visit_future(view, into(record.values<float>("all_other_agents_future_measured_velocities")));
  }
}

/// Writes one attribute into one key. A value that is not known becomes NaN, -1 or false.
class AttributeWriter {
 public:
  AttributeWriter(const World& world, const AttributeKey& key, std::byte* values)
      : world_(world), key_(key), attribute_(world.details().attribute(key.name)), values_(values) {}

  void operator()(std::size_t place, StateRef ref) const {
    const std::int64_t stored = world_.value_of(attribute_, ref);
    const std::int64_t whole = stored == no_value ? -1 : stored;
    switch (key_.dtype) {
      case DType::boolean: return put(place, stored != no_value && stored != 0);
      case DType::int64: return put(place, whole);
      case DType::int32:
        if (whole != static_cast<std::int32_t>(whole)) {
          fail_input("{}: the attribute {} is {} in scene {}, which int32 cannot hold; ask for int64",
                     world_.scene().name, key_.name, whole, world_.scene().number);
        }
        return put(place, static_cast<std::int32_t>(whole));
      case DType::float32: return put(place, static_cast<float>(world_.number_of(attribute_, ref)));
      default: return put(place, world_.number_of(attribute_, ref));
    }
  }

 private:
  template <typename Value>
  void put(std::size_t place, Value value) const {
    reinterpret_cast<Value*>(values_)[place] = value;
  }

  const World& world_;
  const AttributeKey& key_;
  Attribute attribute_;
  std::byte* values_;
};

void write_attributes(const View& view, const OtherAgents& others, const Record& record) {
  const SampleSchema& schema = record.schema();
  for (const AttributeField& key : schema.attribute_fields) {
    const AttributeWriter write(view.world, view.config.attributes.at(key.attribute),
                                record.bytes_of(schema.fields[key.field]));
    switch (key.of) {
      case AttributeOf::scene:
      case AttributeOf::subject: visit_subject(view, 0, 1, 1, write); break;
      case AttributeOf::history: visit_own_history(view, write); break;
      case AttributeOf::future: visit_own_future(view, write); break;
      case AttributeOf::others:
        for (std::size_t agent = 0; agent < others.size(); ++agent) write(agent, others.nearest_state(agent));
        break;
      case AttributeOf::others_history: others.visit_history(view, write); break;
      case AttributeOf::others_future: others.visit_future(view, write); break;
    }
  }
}

}  // namespace

void write_requested_keys(const View& view, const OtherAgents& others, const Record& record) {
  if (record.has(Part::measured_velocities) || record.has(Part::others_measured_velocities)) {
    write_measured_velocities(view, others, record);
  }
  if (record.has(Part::attributes)) write_attributes(view, others, record);
}

}  // namespace rasterfeed
