// What outputs, metrics and animations read of an episode. They see it from one agent, whose track id they give.
#include "consumer/rollout/episode.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>

#include <cmath>

#include "consumer/simulator/frame_rules.h"
#include "consumer/simulator/nearby_cars.h"
#include "rollout.h"

namespace rasterfeed::python {
namespace {

using Version = Rollout::Version;
using sim::Term;

std::int64_t id_in(const Episode& episode, std::uint32_t track) {
  return track == episode.ego_track() ? ego_track_id : episode.id_of(track);
}

/// The agent in the form of an ego. Its pose and its extent are NaN in a frame that lacks it.
Rollout::Ego state_of(const Episode& episode, std::uint32_t track, std::uint64_t frame) {
  Rollout::Ego state = episode.ego(frame, Version::edited);
  if (track == episode.ego_track()) return state;
  state.pose = {NAN, NAN, NAN};
  state.extent.fill(NAN);
  if (const std::optional<AgentRow> row = episode.find_row(frame, track, Version::edited)) {
    state.pose = {row->x, row->y, row->yaw};
    std::ranges::copy(row->extent, state.extent.begin());
  }
  return state;
}

Arrays read_states(const PyEpisode& own, std::int64_t track_id) {
  const Episode& episode = *own.shared;
  const std::uint32_t track = episode.track_of(track_id, episode.frames().begin);
  std::vector<Rollout::Ego> rows;
  for (auto [frame, end] = episode.frames(); frame < end; ++frame) rows.push_back(state_of(episode, track, frame));
  return arrays_of(table_of(rows));
}

/// All other agents in all frames, and whether each was edited. If the agent is not the ego, they include the ego.
Arrays read_others(const PyEpisode& own, std::int64_t track_id) {
  const Episode& episode = *own.shared;
  const std::uint32_t track = episode.track_of(track_id, episode.frames().begin);
  std::vector<Agent> rows;
  std::vector<std::uint8_t> are_moved;
  std::vector<std::int64_t> starts = {0};
  AgentColumns scratch;
  for (auto [frame, end] = episode.frames(); frame < end; ++frame) {
    const Agents agents = episode.agents(frame, track != episode.ego_track(), scratch);
    for (std::size_t i = 0; i < agents.size(); ++i) {
      if (agents.tracks[i] == track) continue;
      const Pose pose{agents.centroids[i].x, agents.centroids[i].y, agents.yaws[i]};
      rows.push_back(
          {id_in(episode, agents.tracks[i]), pose, agents.extents[i], agents.classes[i], agents.probabilities[i]});
      are_moved.push_back(episode.has_edited_row(frame, agents.tracks[i]) ? 1 : 0);
    }
    starts.push_back(std::ssize(rows));
  }
  Batch table = table_of(rows, starts);
  table.arrays.push_back(array_of("is_moved", DType::boolean, are_moved, std::identity()));
  return arrays_of(std::move(table));
}

/// One rule's "value" for an agent with these poses in the episode's first frames, and the "track_id" that it hits.
Arrays test_rule(const PyEpisode& own, std::string_view name, std::int64_t track_id, const RowsOf<double, 3>& poses) {
  const Episode& episode = *own.shared;
  const sim::TermSet terms = terms_named({name});
  {
    const Call call({});
    sim::open_stores_for(episode.source(), terms, Call::check_signals);
  }
  const std::uint32_t track = episode.track_of(track_id, episode.frames().begin);
  std::vector<double> values(poses.shape(0));
  std::vector<std::int64_t> hit_ids(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::uint64_t frame = episode.frame_of(static_cast<std::int64_t>(i));
    const std::array<double, 3> extent = state_of(episode, track, frame).extent;
    const rules::Vehicle vehicle{{poses(i, 0), poses(i, 1)}, poses(i, 2), extent[0], extent[1]};
    sim::FrameRules rules(episode, frame, sim::FrameRules::Obstacles::all);
    if (terms[index_of(Term::collision)]) {
      const auto hit = rules.collision(track, vehicle);
      values[i] = hit ? static_cast<int>(hit->side) : -1;
      hit_ids[i] = hit ? id_in(episode, hit->track) : 0;
    } else if (terms[index_of(Term::off_road)]) {
      values[i] = rules.off_road(track, vehicle);
    } else {
      const std::size_t before = i > 0 ? i - 1 : 0;
      values[i] = rules.red_light(track, {poses(before, 0), poses(before, 1)}, vehicle.centre);
    }
  }
  Batch table;
  table.arrays = {array_of("value", DType::float64, values, std::identity()),
                  array_of("track_id", DType::int64, hit_ids, std::identity())};
  return arrays_of(std::move(table));
}

void open_labels(const Episode& episode) {
  if (episode.source().has_open_labels()) return;
  const Call call({});
  episode.source().open_labels(Call::check_signals);
}

/// The "episode" and "track_id" of each car that l5kit's simulator drives in this step, given those of the last.
Arrays cars_to_drive(const std::vector<PyEpisode>& episodes, std::int64_t step, double close, double far,
                     const Column<std::int64_t>& driven_episodes, const Column<std::int64_t>& driven_ids) {
  std::vector<std::int64_t> numbers, ids;
  std::vector<std::uint32_t> driven;
  std::size_t next = 0;
  for (std::int64_t number = 0; number < std::ssize(episodes); ++number) {
    const Episode& episode = *episodes[number].shared;
    open_labels(episode);
    const std::uint64_t frame = episode.frame_of(step);
    for (driven.clear(); next < driven_ids.size() && driven_episodes(next) == number; ++next) {
      driven.push_back(episode.track_of(driven_ids(next), frame));
    }
    for (const std::uint32_t track : sim::cars_near_ego(episode, frame, close, far, driven)) {
      numbers.push_back(number);
      ids.push_back(episode.id_of(track));
    }
  }
  Batch table;
  table.arrays = {array_of("episode", DType::int64, numbers, std::identity()),
                  array_of("track_id", DType::int64, ids, std::identity())};
  return arrays_of(std::move(table));
}

}  // namespace

sim::TermSet terms_named(const std::vector<std::string_view>& names) {
  sim::TermSet terms;
  for (const std::string_view name : names) {
    const auto found = std::ranges::find(sim::term_names, name);
    if (found == sim::term_names.end()) throw Error(ErrorKind::input, "there is no term " + std::string(name));
    terms.set(found - sim::term_names.begin());
  }
  return terms;
}

void bind_episode(nb::module_& module) {
  nb::class_<PyEpisode>(module, "Episode")
      .def_prop_ro("source", [](const PyEpisode& own) { return own.shared->list_index(); })
      .def_prop_ro("scene", [](const PyEpisode& own) { return own.shared->scene(); })
      .def_prop_ro("first_frame", [](const PyEpisode& own) { return own.shared->frames().begin; })
      .def_prop_ro("frames", [](const PyEpisode& own) { return own.shared->frames().size(); })
      .def("seconds",
           [](const PyEpisode& own) {
             std::vector<double> seconds;
             for (auto [frame, end] = own.shared->frames(); ++frame < end;)
               seconds.push_back(own.shared->seconds_before(frame));
             return seconds;
           })
      .def("copy",
           [](const PyEpisode& own, std::uint64_t frames) {
             const auto copy = std::make_shared<Episode>(*own.shared);
             copy->cut(copy->frames().begin + frames);
             return PyEpisode{copy};
           })
      .def("without_moves",
           [](const PyEpisode& own) {
             const auto copy = std::make_shared<Episode>(*own.shared);
             copy->forget_from(0);
             return PyEpisode{copy};
           })
      .def("save",
           [](const PyEpisode& own) {
             const std::string saved = own.shared->save();
             return nb::bytes(saved.data(), saved.size());
           })
      .def("keep_cars_within",
           [](const PyEpisode& own, double metres) {
             open_labels(*own.shared);
             own.shared->keep_tracks(sim::cars_near_ego(*own.shared, own.shared->frames().begin, metres));
           })
      .def("states", &read_states)
      .def("others", &read_others)
      .def("test_rule", &test_rule);
  module.def("cars_to_drive", &cars_to_drive);
}

}  // namespace rasterfeed::python
