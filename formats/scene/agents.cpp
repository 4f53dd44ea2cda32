// Chooses the agents, and writes what is the same at all their steps.
#include <algorithm>

#include "formats/scene/chosen_agents.h"
#include "formats/scene/writers.h"

namespace rasterfeed::scene {
namespace {

/// -1 is the id of Lyft's ego.
constexpr std::int64_t padding_id = -2;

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
  write_paths(sample, states, chosen);
}

}  // namespace rasterfeed::scene
