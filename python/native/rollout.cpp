// Python checks the arrays' shapes, and gives each call columns of equal length.
#include "rollout.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>

#include "call.h"
#include "consumer/rollout/rollout_internals.h"

namespace rasterfeed::python {
namespace {

using namespace nb::literals;

using Numbers = Column<std::int64_t>;

/// A batch in the making, whose arrays are filled row by row.
class TableBuilder {
 public:
  template <typename T>
  T* add(const char* key, DType dtype, std::size_t rows, std::int64_t columns = 0) {
    Array& array = batch_.arrays.emplace_back(Array{key, dtype, {}, {static_cast<std::int64_t>(rows)}, {1}});
    if (columns > 0) {
      array.shape.push_back(columns);
      array.strides = {columns, 1};
    }
    array.owner = std::shared_ptr<std::uint64_t[]>(new std::uint64_t[array.bytes() / 8 + 1]);
    array.data = array.owner.get();
    return static_cast<T*>(array.data);
  }
  Arrays finish() { return arrays_of(std::move(batch_), nb::none(), nb::dict()); }

 private:
  Batch batch_;
};

std::optional<std::int64_t> optional_at(const std::optional<Numbers>& column, std::size_t i) {
  return column ? std::optional((*column)(i)) : std::nullopt;
}

Rollout::Version version_of(bool recorded) { return recorded ? Rollout::Version::recorded : Rollout::Version::edited; }

void reset(const PyRollout& rollout, const Numbers& episodes, const Numbers& scenes, const Numbers& first_frames,
           const Numbers& sources, const std::optional<Numbers>& end_frames) {
  std::vector<Rollout::Start> starts(episodes.size());
  for (std::size_t i = 0; i < starts.size(); ++i) {
    starts[i] = {episodes(i), scenes(i), first_frames(i), optional_at(end_frames, i), sources(i)};
  }
  rollout.open().reset(starts);
}

/// Without `track_ids`, adds agents and returns their ids.
std::vector<std::int64_t> edit(const PyRollout& rollout, const Numbers& episodes, const Numbers& frames,
                               const std::optional<Numbers>& track_ids, const RowsOf<double, 3>& poses,
                               const std::optional<RowsOf<float, 3>>& extents, const std::optional<Numbers>& classes,
                               const std::optional<Column<float>>& probabilities) {
  std::vector<Rollout::Edit> edits(episodes.size());
  for (std::size_t i = 0; i < edits.size(); ++i) {
    edits[i] = {episodes(i), frames(i), optional_at(track_ids, i).value_or(0), {poses(i, 0), poses(i, 1), poses(i, 2)}};
    if (extents) edits[i].extent = {(*extents)(i, 0), (*extents)(i, 1), (*extents)(i, 2)};
    if (classes) edits[i].agent_class = static_cast<AgentClass>((*classes)(i));
    if (probabilities) edits[i].probability = (*probabilities)(i);
  }
  if (!track_ids) return rollout.open().add_agents(edits);
  rollout.open().set_poses(edits);
  return {};
}

void remove_agents(const PyRollout& rollout, const Numbers& episodes, const Numbers& track_ids,
                   const Numbers& first_frames, const std::optional<Numbers>& end_frames) {
  std::vector<Rollout::Removal> removals(episodes.size());
  for (std::size_t i = 0; i < removals.size(); ++i) {
    removals[i] = {episodes(i), track_ids(i), first_frames(i), optional_at(end_frames, i)};
  }
  rollout.open().remove_agents(removals);
}

Arrays read_stretches(const PyRollout& rollout) {
  const std::vector<Rollout::Stretch> stretches = rollout.open().stretches();
  TableBuilder table;
  const auto add = [&](const char* key, std::int64_t Rollout::Stretch::*member) {
    std::ranges::transform(stretches, table.add<std::int64_t>(key, DType::int64, stretches.size()), member);
  };
  add("source", &Rollout::Stretch::source);
  add("scene", &Rollout::Stretch::scene);
  add("first_frame", &Rollout::Stretch::first_frame);
  add("end_frame", &Rollout::Stretch::end_frame);
  return table.finish();
}

Arrays read_ego(const PyRollout& rollout, const Numbers& episodes, const Numbers& frames, bool recorded) {
  const Rollout open = rollout.open();
  const std::size_t count = episodes.size();
  TableBuilder table;
  auto* positions = table.add<double>("position", DType::float64, count, 2);
  auto* heights = table.add<double>("z", DType::float64, count);
  auto* yaws = table.add<double>("yaw", DType::float64, count);
  auto* extents = table.add<double>("extent", DType::float64, count, 3);
  auto* timestamps = table.add<std::int64_t>("timestamp", DType::int64, count);
  for (std::size_t i = 0; i < count; ++i) {
    const Rollout::Ego ego = open.ego(episodes(i), frames(i), version_of(recorded));
    positions[2 * i] = ego.pose.x;
    positions[2 * i + 1] = ego.pose.y;
    heights[i] = ego.z;
    yaws[i] = ego.pose.yaw;
    std::ranges::copy(ego.extent, extents + 3 * i);
    timestamps[i] = ego.timestamp;
  }
  return table.finish();
}

Arrays read_agents(const PyRollout& rollout, const Numbers& episodes, const Numbers& frames, bool recorded) {
  const Rollout open = rollout.open();
  TableBuilder table;
  auto* starts = table.add<std::int64_t>("starts", DType::int64, episodes.size() + 1);
  std::vector<Agent> agents;
  starts[0] = 0;
  for (std::size_t i = 0; i < episodes.size(); ++i) {
    const std::vector<Agent> more = open.agents(episodes(i), frames(i), version_of(recorded));
    agents.insert(agents.end(), more.begin(), more.end());
    starts[i + 1] = std::ssize(agents);
  }
  auto* ids = table.add<std::int64_t>("track_id", DType::int64, agents.size());
  auto* positions = table.add<double>("position", DType::float64, agents.size(), 2);
  auto* yaws = table.add<float>("yaw", DType::float32, agents.size());
  auto* extents = table.add<float>("extent", DType::float32, agents.size(), 3);
  auto* classes = table.add<std::int64_t>("agent_class", DType::int64, agents.size());
  auto* probabilities = table.add<float>("probability", DType::float32, agents.size());
  for (std::size_t i = 0; i < agents.size(); ++i) {
    const Agent& agent = agents[i];
    ids[i] = agent.track_id;
    positions[2 * i] = agent.pose.x;
    positions[2 * i + 1] = agent.pose.y;
    yaws[i] = static_cast<float>(agent.pose.yaw);
    std::ranges::copy(agent.extent, extents + 3 * i);
    classes[i] = static_cast<std::int64_t>(agent.agent_class);
    probabilities[i] = agent.probability;
  }
  return table.finish();
}

Arrays draw_subjects(const PyRollout& rollout, const Numbers& episodes, const Numbers& frames, const Numbers& track_ids,
                     nb::handle from_dlpack, nb::handle allocate, std::uintptr_t stream) {
  std::vector<Rollout::Subject> subjects(episodes.size());
  for (std::size_t i = 0; i < subjects.size(); ++i) subjects[i] = {episodes(i), frames(i), track_ids(i)};
  const nb::dict gpu_tensors;
  Batch batch;
  {
    std::optional<Rollout> open = rollout.open();
    const Call call({.allocate = allocate, .gpu_tensors = gpu_tensors, .stream = stream});
    // close() may drop the rollout meanwhile. This copy is then the last, and is destroyed without the GIL.
    Rollout held = *std::exchange(open, std::nullopt);
    batch = held.draw(subjects);
  }
  return arrays_of(std::move(batch), from_dlpack, gpu_tensors);
}

}  // namespace

void bind_rollout(nb::module_& module) {
  nb::class_<PyRollout>(module, "Rollout")
      .def("__init__",
           [](PyRollout* rollout, const Dataset& dataset, LoaderOptions options) {
             options.hooks = Call::hooks();
             new (rollout) PyRollout(Rollout(dataset, options));
           })
      .def("close", [](PyRollout& rollout) { rollout.reset(); })
      .def("sources", [](const PyRollout& rollout) { return rollout.open().sources(); })
      .def("scene_lengths",
           [](const PyRollout& rollout, std::int64_t source) { return rollout.open().scene_lengths(source); })
      .def("stretches", &read_stretches)
      .def("reset", &reset, "episodes"_a, "scenes"_a, "first_frames"_a, "sources"_a, "end_frames"_a.none())
      .def("edit", &edit, "episodes"_a, "frames"_a, "track_ids"_a.none(), "poses"_a, "extents"_a.none(),
           "classes"_a.none(), "probabilities"_a.none())
      .def("remove_agents", &remove_agents, "episodes"_a, "track_ids"_a, "first_frames"_a, "end_frames"_a.none())
      .def("keep_agents", [](const PyRollout& rollout, std::int64_t episode,
                             const Numbers& track_ids) { rollout.open().keep_agents(episode, copy_of(track_ids)); })
      .def("describe", [](const PyRollout& rollout, std::int64_t episode,
                          std::int64_t frame) { return RolloutInternals::describe(rollout.open(), episode, frame); })
      .def("ego", &read_ego)
      .def("agents", &read_agents)
      .def("draw", &draw_subjects, "episodes"_a, "frames"_a, "track_ids"_a, "from_dlpack"_a.none(), "allocate"_a.none(),
           "stream"_a);
}

}  // namespace rasterfeed::python
