#include "consumer/simulator/simulator.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "common/base/limits.h"
#include "common/base/random.h"
#include "consumer/rollout/rollout_internals.h"
#include "consumer/simulator/expert.h"
#include "consumer/simulator/frame_rules.h"
#include "consumer/simulator/step.h"

namespace rasterfeed::sim {
namespace {

void require_size(std::string_view what, std::size_t given, std::size_t wanted) {
  if (given != wanted) fail_input("there are {} {}; give {}", given, what, wanted);
}

void check(const Settings& settings, const Dataset::Impl& dataset) {
  if (settings.episodes < 1 || settings.agents < 1 || std::cmp_greater(settings.agents, limits::agents_a_frame) ||
      std::cmp_greater(settings.episodes, limits::batch_size / settings.agents)) {
    fail_input("{} environments with {} agents each are too many for one batch; give 1 to {} agents in all",
               settings.episodes, settings.agents, limits::batch_size);
  }
  if (settings.others == Others::idm && !settings.has_paths) fail(ErrorKind::internal, "IDM needs the paths");
  if (settings.control == Control::mask) {
    require_size("masks of tracks, one for each source", settings.masks.size(), dataset.listed.size());
    for (std::size_t source = 0; source < settings.masks.size(); ++source) {
      require_size("flags in a mask of tracks", settings.masks[source].size(),
                   dataset.source_at(source).scenes.track_id.size());
    }
  }
  const Starts& starts = settings.starts;
  const auto is_stored = [&dataset](const Stretch& stretch) {
    const OpenSource& source = dataset.source_at(dataset.checked_list_index(stretch.source));
    return static_cast<std::uint64_t>(stretch.scene) < source.scenes.scene_frames.size() && stretch.first_frame >= 0 &&
           stretch.first_frame <= stretch.end_frame && stretch.end_frame <= source.frames_in(stretch.scene);
  };
  if (starts.scene_ids.empty() || starts.frames < 0 || starts.lead_in < 0 ||
      !std::ranges::all_of(starts.stretches, is_stored)) {
    fail(ErrorKind::internal, "a simulator's starts do not fit its dataset");
  }
}

}  // namespace

Simulator::Simulator(Rollout rollout, Settings settings)
    : rollout_(std::move(rollout)), settings_(std::move(settings)) {
  const auto lock = use();
  Rollout::Impl& impl = RolloutInternals::impl(rollout_);
  check(settings_, *impl.dataset);
  // The threads must find every store open.
  for (std::int64_t list_index = 0; list_index < rollout_.sources(); ++list_index) {
    const RolloutSource& source = impl.source_at(list_index);
    open_stores_for(source, settings_.terms, impl.options.hooks.while_waiting);
    if (settings_.has_paths) source.road(impl.options.hooks.while_waiting);
    if (settings_.only_cars_within) source.open_labels(impl.options.hooks.while_waiting);
  }
  states_.resize(settings_.episodes);
  committed_.resize(states_.size());
  is_changed_.resize(states_.size());
}

std::unique_lock<std::recursive_mutex> Simulator::use() const { return RolloutInternals::impl(rollout_).use(); }

const EpisodeState& Simulator::state_of(std::int64_t episode) const {
  require_within(episode, states_.size(), "environment");
  if (!states_[episode].episode) fail_input("environment {} has no episode under way; call reset()", episode);
  return states_[episode];
}

void Simulator::reset(std::span<const std::int64_t> episodes, std::span<const std::int64_t> scene_ids,
                      std::optional<std::uint64_t> seed) {
  const auto lock = use();
  check_numbers(episodes);
  require_size("scene ids", scene_ids.size(), episodes.size());
  change_each(
      episodes.size(), [&](std::size_t i) { return episodes[i]; },
      [&](EpisodeState& state, std::size_t i) {
        if (seed) state.random_key = mix(mix(*seed) ^ static_cast<std::uint64_t>(episodes[i]));
        begin(state, episodes[i], scene_ids[i], settings_, RolloutInternals::impl(rollout_));
      });
}

void Simulator::set_next_scenes(std::span<const std::int64_t> episodes, std::span<const std::int64_t> scene_ids) {
  const auto lock = use();
  check_numbers(episodes);
  require_size("scene ids", scene_ids.size(), episodes.size());
  for (std::size_t i = 0; i < episodes.size(); ++i) to_change(episodes[i]).next_scene_id = scene_ids[i];
}

void Simulator::step(Dynamics dynamics, std::span<const double> actions) {
  const auto lock = use();
  require_begun();
  const std::size_t size = settings_.agents * action_size(dynamics);
  require_size("values in the actions", actions.size(), states_.size() * size);
  change_each(states_.size(), std::identity(), [&](EpisodeState& state, std::size_t number) {
    if (state.has_ended) {
      return begin(state, static_cast<std::int64_t>(number), random_scene, settings_, RolloutInternals::impl(rollout_));
    }
    advance(state, dynamics, actions.subspan(number * size, size));
    sim::measure(state, settings_.terms);
  });
}

void Simulator::measure(TermSet terms) {
  const auto lock = use();
  if ((terms & ~settings_.terms).none()) return;
  const Rollout::Impl& impl = RolloutInternals::impl(rollout_);
  for (const auto& source : impl.sources) open_stores_for(*source, terms, impl.options.hooks.while_waiting);
  change_each(states_.size(), std::identity(), [&](EpisodeState& state, std::size_t) { sim::measure(state, terms); });
  settings_.terms |= terms;
}

void Simulator::end(std::span<const bool> episodes) {
  const auto lock = use();
  require_size("flags", episodes.size(), states_.size());
  for (std::size_t number = 0; number < states_.size(); ++number) {
    if (episodes[number]) to_change(number).has_ended = true;
  }
}

void Simulator::retire(std::span<const bool> agents) {
  const auto lock = use();
  require_size("flags", agents.size(), states_.size() * settings_.agents);
  for (std::size_t number = 0; number < states_.size(); ++number) {
    const std::span<const bool> retires = agents.subspan(number * settings_.agents, states_[number].agents.size());
    if (std::ranges::count(retires, true) == 0) continue;
    EpisodeState& state = to_change(number);
    for (std::size_t i = 0; i < retires.size(); ++i) state.agents[i].has_finished |= retires[i];
    state.has_ended |= std::ranges::all_of(state.agents, &ControlledAgent::has_finished);
  }
}

void Simulator::commit() {
  const auto lock = use();
  std::ranges::fill(is_changed_, 0);
}

void Simulator::undo() {
  const auto lock = use();
  for (std::size_t number = 0; number < states_.size(); ++number) {
    if (std::exchange(is_changed_[number], 0) == 0) continue;
    EpisodeState& state = states_[number];
    std::swap(state, committed_[number]);
    if (state.episode) state.episode->forget_from(state.frame + 1);
  }
}

Batch Simulator::draw(std::span<const std::int64_t> episodes, bool padded) try {
  const auto lock = use();
  std::vector<DrawnSubject> subjects;
  subjects.reserve(episodes.size());
  for (const std::int64_t number : episodes) {
    const EpisodeState& state = state_of(number);
    for (const ControlledAgent& agent : state.agents) {
      if (!agent.is_active) continue;
      const bool is_ego = agent.track_id == ego_track_id;
      subjects.push_back({state.episode.get(), state.frame, is_ego ? std::nullopt : std::optional(agent.track)});
    }
  }
  Batch batch = RolloutInternals::impl(rollout_).draw(subjects, settings_.control == Control::ego);
  if (padded && subjects.size() < episodes.size() * settings_.agents) pad(batch, episodes);
  return batch;
} catch (...) {
  undo();
  throw;
}

void Simulator::pad(Batch& batch, std::span<const std::int64_t> episodes) {
  Rollout::Impl& impl = RolloutInternals::impl(rollout_);
  std::vector<std::int64_t> sources(episodes.size() * settings_.agents, -1);  // For each place, its row or -1.
  for (std::int64_t row = 0, i = 0; i < std::ssize(episodes); ++i) {
    const std::vector<ControlledAgent>& agents = states_[episodes[i]].agents;
    for (std::size_t place = 0; place < agents.size(); ++place) {
      if (agents[place].is_active) sources[i * settings_.agents + place] = row++;
    }
  }
  struct Copy {
    Array flat;
    std::byte* to;
    std::size_t row_bytes;
  };
  std::vector<Copy> copies;
  ImagePool& pool = *impl.loader->pool;
  pool.require_room(impl.loader->host_sample_bytes * sources.size(), 3);
  for (Array& array : batch.arrays) {
    if (array.device.is_cuda()) continue;
    Copy& copy = copies.emplace_back(Copy{array, nullptr, array.bytes() / batch.size});
    array.shape[0] = std::ssize(sources);
    array.owner = pool.take(std::max<std::size_t>(array.bytes(), 1));
    copy.to = static_cast<std::byte*>(array.data = array.owner.get());
  }
  impl.share_out(sources.size(), 1, [&](std::size_t, Rows part) {
    for (const auto& [flat, to, bytes] : copies) {
      for (std::size_t place = part.begin; place < part.end; ++place) {
        if (sources[place] < 0) {
          std::memset(to + place * bytes, 0, bytes);
        } else {
          std::memcpy(to + place * bytes, static_cast<const std::byte*>(flat.data) + sources[place] * bytes, bytes);
        }
      }
    }
  });
}

void Simulator::expert_actions(Dynamics dynamics, std::span<float> actions) {
  const auto lock = use();
  require_begun();
  const std::size_t size = settings_.agents * action_size(dynamics);
  require_size("values in the actions", actions.size(), states_.size() * size);
  std::ranges::fill(actions, 0);
  RolloutInternals::impl(rollout_).share_out(states_.size(), settings_.agents, [&](std::size_t, Rows part) {
    for (std::size_t number = part.begin; number < part.end; ++number) {
      write_expert_actions(states_[number], dynamics, actions.subspan(number * size, size));
    }
  });
}

void Simulator::change_each(std::size_t count, const std::function<std::size_t(std::size_t)>& number_of,
                            const std::function<void(EpisodeState&, std::size_t)>& change) try {
  RolloutInternals::impl(rollout_).share_out(count, settings_.agents, [&](std::size_t, Rows part) {
    for (std::size_t i = part.begin; i < part.end; ++i) change(to_change(number_of(i)), i);
  });
} catch (...) {
  undo();
  throw;
}

EpisodeState& Simulator::to_change(std::size_t number) {
  if (is_changed_[number] == 0) committed_[number] = states_[number];
  is_changed_[number] = 1;
  return states_[number];
}

void Simulator::check_numbers(std::span<const std::int64_t> episodes) const {
  std::vector<bool> is_named(states_.size());
  for (const std::int64_t number : episodes) {
    require_within(number, states_.size(), "environment");
    if (is_named[number]) fail_input("environment {} is named twice; name each once", number);
    is_named[number] = true;
  }
}

void Simulator::require_begun() const {
  if (std::ranges::any_of(states_, [](const EpisodeState& state) { return !state.episode; })) {
    fail_input("an environment has no episode under way; call reset()");
  }
}

}  // namespace rasterfeed::sim
