// Python checks the arrays' shapes, and gives each call columns of equal length.
#include "rollout.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <array>
#include <functional>

#include "consumer/rollout/episode.h"
#include "consumer/rollout/rollout_internals.h"

namespace rasterfeed::python {
namespace {

using namespace nb::literals;

using Numbers = Column<std::int64_t>;

std::optional<std::int64_t> optional_at(const std::optional<Numbers>& column, std::size_t i) {
  return column ? std::optional((*column)(i)) : std::nullopt;
}

Rollout::Version version_of(bool recorded) { return recorded ? Rollout::Version::recorded : Rollout::Version::edited; }

void reset(const PyRollout& rollout, const Numbers& episodes, const Numbers& scenes, const Numbers& first_frames,
           const Numbers& sources, const std::optional<Numbers>& end_frames, bool hide_past) {
  std::vector<Rollout::Start> starts(episodes.size());
  for (std::size_t i = 0; i < starts.size(); ++i) {
    starts[i] = {episodes(i), scenes(i), first_frames(i), optional_at(end_frames, i), sources(i), hide_past};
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
  const std::vector<Rollout::Stretch> rows = rollout.open().stretches();
  Batch table;
  table.arrays = {array_of("source", DType::int64, rows, &Rollout::Stretch::source),
                  array_of("scene", DType::int64, rows, &Rollout::Stretch::scene),
                  array_of("first_frame", DType::int64, rows, &Rollout::Stretch::first_frame),
                  array_of("end_frame", DType::int64, rows, &Rollout::Stretch::end_frame)};
  return arrays_of(std::move(table));
}

Arrays read_ego(const PyRollout& rollout, const Numbers& episodes, const Numbers& frames, bool recorded) {
  const Rollout open = rollout.open();
  std::vector<Rollout::Ego> rows(episodes.size());
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = open.ego(episodes(i), frames(i), version_of(recorded));
  return arrays_of(table_of(rows));
}

Arrays read_agents(const PyRollout& rollout, const Numbers& episodes, const Numbers& frames, bool recorded) {
  const Rollout open = rollout.open();
  std::vector<Agent> rows;
  std::vector<std::int64_t> starts = {0};
  for (std::size_t i = 0; i < episodes.size(); ++i) {
    const std::vector<Agent> more = open.agents(episodes(i), frames(i), version_of(recorded));
    rows.insert(rows.end(), more.begin(), more.end());
    starts.push_back(std::ssize(rows));
  }
  return arrays_of(table_of(rows, starts));
}

Arrays draw_subjects(const PyRollout& rollout, const Numbers& episodes, const Numbers& frames, const Numbers& track_ids,
                     nb::handle from_dlpack, nb::handle allocate, std::uintptr_t stream, bool before_egos) {
  std::vector<Rollout::Subject> subjects(episodes.size());
  for (std::size_t i = 0; i < subjects.size(); ++i) subjects[i] = {episodes(i), frames(i), track_ids(i)};
  std::optional<Rollout> open = rollout.open();
  const auto draw = [&] {
    // close() may drop the rollout meanwhile. This copy is then the last, and is destroyed without the GIL.
    Rollout held = *std::exchange(open, std::nullopt);
    return before_egos ? RolloutInternals::draw_before_egos(held, subjects) : held.draw(subjects);
  };
  return drawn_by(draw, from_dlpack, allocate, stream);
}

constexpr auto position_of = [](const auto& row) { return std::array<double, 2>{row.pose.x, row.pose.y}; };

}  // namespace

Batch table_of(const std::vector<Rollout::Ego>& rows) {
  Batch table;
  table.arrays = {array_of("position", DType::float64, rows, position_of),
                  array_of("z", DType::float64, rows, &Rollout::Ego::z),
                  array_of("yaw", DType::float64, rows, [](const Rollout::Ego& ego) { return ego.pose.yaw; }),
                  array_of("extent", DType::float64, rows, &Rollout::Ego::extent),
                  array_of("timestamp", DType::int64, rows, &Rollout::Ego::timestamp)};
  return table;
}

Batch table_of(const std::vector<Agent>& rows, const std::vector<std::int64_t>& starts) {
  const auto class_of = [](const Agent& agent) { return static_cast<std::int64_t>(agent.agent_class); };
  Batch table;
  table.arrays = {
      array_of("starts", DType::int64, starts, std::identity()),
      array_of("track_id", DType::int64, rows, &Agent::track_id),
      array_of("position", DType::float64, rows, position_of),
      array_of("yaw", DType::float32, rows, [](const Agent& agent) { return static_cast<float>(agent.pose.yaw); }),
      array_of("extent", DType::float32, rows, &Agent::extent),
      array_of("agent_class", DType::int64, rows, class_of),
      array_of("probability", DType::float32, rows, &Agent::probability)};
  return table;
}

Arrays drawn_by(const std::function<Batch()>& draw, nb::handle from_dlpack, nb::handle allocate,
                std::uintptr_t stream) {
  const nb::dict gpu_tensors;
  Batch batch;
  {
    const Call call({.allocate = allocate, .gpu_tensors = gpu_tensors, .stream = stream});
    batch = draw();
  }
  return arrays_of(std::move(batch), from_dlpack, gpu_tensors);
}

void bind_rollout(nb::module_& module) {
  bind_episode(module);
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
      .def("reset", &reset, "episodes"_a, "scenes"_a, "first_frames"_a, "sources"_a, "end_frames"_a.none(),
           "hide_past"_a)
      .def("edit", &edit, "episodes"_a, "frames"_a, "track_ids"_a.none(), "poses"_a, "extents"_a.none(),
           "classes"_a.none(), "probabilities"_a.none())
      .def("remove_agents", &remove_agents, "episodes"_a, "track_ids"_a, "first_frames"_a, "end_frames"_a.none())
      .def("keep_agents", [](const PyRollout& rollout, std::int64_t episode,
                             const Numbers& track_ids) { rollout.open().keep_agents(episode, copy_of(track_ids)); })
      .def("describe",
           [](const PyRollout& rollout, std::int64_t number, std::int64_t step) {
             const std::shared_ptr<Episode> episode = RolloutInternals::episode(rollout.open(), number);
             return episode->describe(episode->frame_of(step));
           })
      .def("serve_loops",
           [](const PyRollout& rollout, std::vector<std::filesystem::path> data_roots) {
             RolloutInternals::serve_loops(rollout.open(), std::move(data_roots));
           })
      .def("rest",
           [](const PyRollout& rollout) {
             const Rollout open = rollout.open();
             const WithoutGil released;
             RolloutInternals::rest(open);
           })
      .def("episode", [](const PyRollout& rollout,
                         std::int64_t number) { return PyEpisode{RolloutInternals::episode(rollout.open(), number)}; })
      .def("set_episodes",
           [](const PyRollout& rollout, const std::vector<PyEpisode>& episodes) {
             std::vector<std::shared_ptr<Episode>> shared;
             shared.reserve(episodes.size());
             for (const PyEpisode& episode : episodes) shared.push_back(episode.shared);
             RolloutInternals::set_episodes(rollout.open(), std::move(shared));
           })
      .def("restore",
           [](const PyRollout& rollout, const nb::bytes& saved) {
             return PyEpisode{RolloutInternals::restore(rollout.open(), {saved.c_str(), saved.size()})};
           })
      .def("ego", &read_ego)
      .def("agents", &read_agents)
      .def("draw", &draw_subjects, "episodes"_a, "frames"_a, "track_ids"_a, "from_dlpack"_a.none(), "allocate"_a.none(),
           "stream"_a, "before_egos"_a = false);
  bind_simulator(module);
}

}  // namespace rasterfeed::python
