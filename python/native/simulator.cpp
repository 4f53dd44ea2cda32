// Python checks the arrays' shapes, and passes them flat.
#include "consumer/simulator/simulator.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include <cmath>

#include "consumer/rollout/episode.h"
#include "consumer/simulator/path.h"
#include "rollout.h"

namespace rasterfeed::python {
namespace {

using namespace nb::literals;
using sim::ControlledAgent;
using sim::EpisodeState;
using sim::Simulator;
using Numbers = Column<std::int64_t>;
using PySimulator = EndsWithoutGil<Simulator>;

template <typename T>
std::span<const T> span_of(const Column<T>& column) {
  return {column.data(), column.size()};
}

/// An array with a row of `value_of` for each episode.
template <typename Projection>
Array of_episodes(const Simulator& simulator, DType dtype, Projection value_of) {
  std::vector<const EpisodeState*> states;
  for (const EpisodeState& state : simulator.states()) states.push_back(&state);
  return array_of("", dtype, states, [&](const EpisodeState* state) { return std::invoke(value_of, *state); });
}

/// An array of (episodes, agents, ...), with `padding` in the places that an episode does not use.
template <typename Value, typename Projection>
Array of_agents(const Simulator& simulator, DType dtype, Value padding, Projection value_of) {
  const sim::Settings& settings = simulator.settings();
  Array array{"", dtype, {}, {settings.episodes, settings.agents}, {settings.agents, 1}};
  if constexpr (std::is_class_v<Value>) {
    constexpr std::int64_t width = std::tuple_size_v<Value>;
    array.shape.push_back(width);
    array.strides = {settings.agents * width, width, 1};
  }
  const std::shared_ptr<Value[]> values(new Value[settings.episodes * settings.agents]);
  Value* row = values.get();
  for (const EpisodeState& state : simulator.states()) {
    std::fill(std::ranges::transform(state.agents, row, value_of).out, row + settings.agents, padding);
    row += settings.agents;
  }
  array.data = values.get();
  array.owner = values;
  return array;
}

Array read(const Simulator& simulator, std::string_view name) {
  using enum DType;
  using Agent = const ControlledAgent&;
  using State = const EpisodeState&;
  const auto poses = [&](auto pose_of) {
    return of_agents(simulator, float64, std::array<double, 3>{NAN, NAN, NAN}, [&](Agent agent) {
      const Pose& pose = pose_of(agent);
      return std::array{pose.x, pose.y, pose.yaw};
    });
  };
  const auto frames = [&](auto frame_of) {
    return of_episodes(simulator, int64,
                       [&](State state) -> std::uint64_t { return state.episode ? frame_of(state) : 0; });
  };
  if (name == "poses") return poses([](Agent agent) { return agent.now.pose; });
  if (name == "previous_poses") return poses([](Agent agent) { return agent.before.pose; });
  if (name == "recorded_poses") return poses([](Agent agent) { return agent.recorded; });
  if (name == "speeds") return of_agents(simulator, float64, 0.0, [](Agent agent) { return agent.now.speed; });
  if (name == "extents") return of_agents(simulator, float32, std::array<float, 3>{}, &ControlledAgent::extent);
  if (name == "track_ids") return of_agents(simulator, int64, std::int64_t{-2}, &ControlledAgent::track_id);
  if (name == "active") return of_agents(simulator, boolean, false, &ControlledAgent::is_active);
  if (name == "has_finished") return of_agents(simulator, boolean, false, &ControlledAgent::has_finished);
  if (name == "goals") {  // In the agent's own frame.
    return of_agents(simulator, float64, std::array<double, 2>{}, [](Agent agent) {
      const Pose& from = agent.now.pose;
      const Pose& to = agent.path != nullptr ? agent.path->goal().pose : from;
      const double x = to.x - from.x, y = to.y - from.y, cosine = std::cos(from.yaw), sine = std::sin(from.yaw);
      return std::array{x * cosine + y * sine, y * cosine - x * sine};
    });
  }

  if (name == "scene_ids") return of_episodes(simulator, int64, &EpisodeState::scene_id);
  if (name == "next_scene_ids") return of_episodes(simulator, int64, &EpisodeState::next_scene_id);
  if (name == "start_frames") return frames([](State state) { return state.episode->frames().begin; });
  if (name == "frames") return frames([](State state) { return state.frame - state.episode->frames().begin; });
  if (name == "has_begun") return of_episodes(simulator, boolean, [](State state) { return state.episode != nullptr; });
  if (name == "has_stepped") return of_episodes(simulator, boolean, &EpisodeState::has_stepped);
  if (name == "has_ended") return of_episodes(simulator, boolean, &EpisodeState::has_ended);
  if (name == "is_truncated") {
    return of_episodes(simulator, boolean, [](State state) { return state.frame == state.last_frame; });
  }
  if (name == "seconds") {  // Of the next step, or else of the last.
    return of_episodes(simulator, float64, [](State state) {
      return state.episode ? state.episode->seconds_before(std::min(state.frame + 1, state.last_frame)) : NAN;
    });
  }
  if (name == "last_seconds") {
    return of_episodes(simulator, float64,
                       [](State state) { return state.has_stepped ? state.episode->seconds_before(state.frame) : 0; });
  }
  throw nb::key_error(std::string(name).c_str());
}

nb::typed<nb::object, nb::any> to_numpy(Array array) {
  Batch table;
  table.arrays = {std::move(array)};
  return nb::borrow<nb::typed<nb::object, nb::any>>(arrays_of(std::move(table))[""]);
}

/// For each of these episodes, the other agents of its present frame that samples show.
Arrays read_observed_agents(const PySimulator& simulator, const Numbers& episodes) {
  const auto lock = simulator.value->use();
  std::vector<Agent> rows;
  std::vector<std::int64_t> starts = {0};
  for (const std::int64_t number : span_of(episodes)) {
    const EpisodeState& state = simulator.value->state_of(number);
    const Episode& episode = *state.episode;
    for (const AgentRow& row : episode.rows(state.frame, Episode::Version::edited)) {
      if (row.track == episode.ego_track() || !episode.is_observed(row.probability)) continue;
      rows.push_back({episode.id_of(row.track), {row.x, row.y, row.yaw}, row.extent, row.agent_class, row.probability});
    }
    starts.push_back(std::ssize(rows));
  }
  return arrays_of(table_of(rows, starts));
}

void bind_settings(nb::module_& module) {
  nb::enum_<sim::StartAt>(module, "StartAt")
      .value("first", sim::StartAt::first)
      .value("random", sim::StartAt::random)
      .value("present", sim::StartAt::present);
  nb::enum_<sim::Control>(module, "Control")
      .value("ego", sim::Control::ego)
      .value("scored", sim::Control::scored)
      .value("vehicles", sim::Control::vehicles)
      .value("mask", sim::Control::mask);
  nb::enum_<sim::Others>(module, "Others").value("replay", sim::Others::replay).value("idm", sim::Others::idm);
  nb::enum_<sim::Dynamics>(module, "Dynamics")
      .value("replay", sim::Dynamics::replay)
      .value("displacement", sim::Dynamics::displacement)
      .value("pose", sim::Dynamics::pose)
      .value("bicycle", sim::Dynamics::bicycle);
  using sim::Settings;
  nb::class_<Settings>(module, "SimulatorSettings")
      .def(nb::init<>())
      .def_rw("episodes", &Settings::episodes)
      .def_rw("agents", &Settings::agents)
      .def_rw("control", &Settings::control)
      .def_rw("has_paths", &Settings::has_paths)
      .def_rw("others", &Settings::others)
      .def("add_mask",
           [](Settings& settings, const Column<bool>& mask) {
             settings.masks.emplace_back(mask.data(), mask.data() + mask.size());
           })
      .def_rw("most_steps", &Settings::most_steps)
      .def_rw("hide_past", &Settings::hide_past)
      .def_rw("only_cars_within", &Settings::only_cars_within)
      .def("set_terms",
           [](Settings& settings, const std::vector<std::string_view>& names) { settings.terms = terms_named(names); })
      .def("set_starts", [](Settings& settings, const RowsOf<std::int64_t, 5>& stretches, const Numbers& scene_ids,
                            sim::StartAt at, std::int64_t frames, std::int64_t lead_in, double seconds) {
        settings.starts = {{}, copy_of(scene_ids), at, frames, lead_in, seconds};
        for (std::size_t i = 0; i < stretches.shape(0); ++i) {
          settings.starts.stretches.push_back(
              {stretches(i, 0), stretches(i, 1), stretches(i, 2), stretches(i, 3), stretches(i, 4)});
        }
      });
}

}  // namespace

void bind_simulator(nb::module_& module) {
  bind_settings(module);
  nb::class_<PySimulator>(module, "Simulator")
      .def("__init__",
           [](PySimulator* simulator, const PyRollout& rollout, const sim::Settings& settings) {
             const Rollout open = rollout.open();
             const Call call({});
             new (simulator) PySimulator(Simulator(open, settings));
           })
      .def(
          "reset",
          [](PySimulator& simulator, const Numbers& episodes, const Numbers& scene_ids,
             std::optional<std::uint64_t> seed) {
            const Call call({});
            simulator.value->reset(span_of(episodes), span_of(scene_ids), seed);
          },
          "episodes"_a, "scene_ids"_a, "seed"_a.none())
      .def("set_next_scenes",
           [](PySimulator& simulator, const Numbers& episodes, const Numbers& scene_ids) {
             simulator.value->set_next_scenes(span_of(episodes), span_of(scene_ids));
           })
      .def("step",
           [](PySimulator& simulator, sim::Dynamics dynamics, const Column<double>& actions) {
             const Call call({});
             simulator.value->step(dynamics, span_of(actions));
           })
      .def("end", [](PySimulator& simulator, const Column<bool>& flags) { simulator.value->end(span_of(flags)); })
      .def("retire", [](PySimulator& simulator, const Column<bool>& flags) { simulator.value->retire(span_of(flags)); })
      .def("expert_actions",
           [](PySimulator& simulator, sim::Dynamics dynamics) {
             const sim::Settings& settings = simulator.value->settings();
             const std::int64_t count = settings.episodes * settings.agents * std::int64_t(sim::action_size(dynamics));
             const std::shared_ptr<float[]> values(new float[count]);
             {
               const Call call({});
               simulator.value->expert_actions(dynamics, {values.get(), static_cast<std::size_t>(count)});
             }
             return to_numpy({"", DType::float32, {}, {count}, {1}, values.get(), values});
           })
      .def("commit", [](PySimulator& simulator) { simulator.value->commit(); })
      .def("undo", [](PySimulator& simulator) { simulator.value->undo(); })
      .def("read",
           [](const PySimulator& simulator, std::string_view name) {
             const auto lock = simulator.value->use();
             return to_numpy(read(*simulator.value, name));
           })
      .def("term",
           [](PySimulator& simulator, std::string_view name) {
             const sim::TermSet terms = terms_named({name});
             const auto lock = simulator.value->use();
             {
               const Call call({});
               simulator.value->measure(terms);
             }
             const std::size_t index = std::ranges::find(sim::term_names, name) - sim::term_names.begin();
             return to_numpy(of_agents(*simulator.value, DType::float64, sim::Terms().values[index],
                                       [index](const ControlledAgent& agent) { return agent.terms.values[index]; }));
           })
      .def("step_of",
           [](const PySimulator& simulator, std::int64_t number) {
             const auto lock = simulator.value->use();
             const EpisodeState& state = simulator.value->state_of(number);
             return state.frame - state.episode->frames().begin;
           })
      .def("observed_agents", &read_observed_agents)
      .def("episode",
           [](const PySimulator& simulator, std::int64_t number) {
             const auto lock = simulator.value->use();
             return PyEpisode{simulator.value->state_of(number).episode};
           })
      .def(
          "draw",
          [](PySimulator& simulator, const Numbers& episodes, bool padded, nb::handle from_dlpack, nb::handle allocate,
             std::uintptr_t stream) {
            return drawn_by([&] { return simulator.value->draw(span_of(episodes), padded); }, from_dlpack, allocate,
                            stream);
          },
          "episodes"_a, "padded"_a, "from_dlpack"_a.none(), "allocate"_a.none(), "stream"_a);
}

}  // namespace rasterfeed::python
