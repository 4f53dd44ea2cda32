#include "formats/scene/chosen_agents.h"

#include <algorithm>
#include <tuple>

namespace rasterfeed::scene {

void ChosenAgents::find(const View& view, const Settings& settings, const Timeline& timeline, const StateReader& states,
                        const RecordedScene& recorded) {
  const SceneArrays& scene = view.world.scene();
  const bool is_whole_scene = settings.subjects == SubjectChoice::Kind::scene;
  const std::uint32_t subject = view.subject.ego ? states.ego_track() : view.subject.track;
  const auto as_recorded = [&recorded](std::uint32_t track, std::uint64_t frame, Point corrected) {
    const RawState* state = recorded.states.empty() ? nullptr : recorded.state(track, frame);
    return state != nullptr && state->valid != 0 ? Point{state->x, state->y} : corrected;
  };
  const Point centre = as_recorded(subject, view.subject.frame, view.subject.state.position);
  agents_.clear();
  rows_.assign(states.tracks(), no_row);

  const auto is_new = [this](std::uint32_t track) { return rows_[track] == no_row; };
  const std::span<const Step> past = timeline.past().last(settings.seen == Seen::past ? timeline.past().size() : 1);
  for (auto step = past.rbegin(); step != past.rend(); ++step) {
    states.visit(*step, is_new, [&](std::uint32_t track, const StepState& state) {
      rows_[track] = 0;
      const bool is_stored = track < scene.track_ids.size();
      if (track != subject && view.augmentation.drops(is_stored ? track : no_track)) return;
      const auto [x, y] = as_recorded(track, step->frame, states.pose_of(state).position);
      ChosenAgent agent{.track = track,
                        .id = states.id_of(track),
                        .latest = state.from,
                        .squared_distance = (x - centre.x) * (x - centre.x) + (y - centre.y) * (y - centre.y),
                        .is_seen_now = step == past.rbegin(),
                        .role = track < scene.track_roles.size() ? scene.track_roles[track] : TrackRole::context};
      const bool is_scored = scene.track_roles.empty() ? track != subject : agent.role != TrackRole::context;
      agent.is_target = is_whole_scene ? is_scored && agent.is_seen_now : track == subject;
      agent.rank = agent.is_seen_now ? ChosenAgent::seen_now : ChosenAgent::seen_before;
      // A benchmark wants a prediction for each of its tracks, however far from the ego.
      if (agent.is_target && scene.has_present) agent.rank = ChosenAgent::scored;
      if (track == subject) agent.rank = ChosenAgent::subject;
      if (agent.rank <= ChosenAgent::scored ||
          agent.squared_distance <= settings.agent_radius * settings.agent_radius) {
        agents_.push_back(agent);
      }
    });
  }
}

void ChosenAgents::choose(const View& view, const Settings& settings, const Timeline& timeline,
                          const StateReader& states, const RecordedScene& recorded) {
  find(view, settings, timeline, states, recorded);
  // Ties go by id, which live frames have too.
  if (const std::size_t room = settings.agent_count; room != 0 && agents_.size() > room) {
    std::ranges::nth_element(agents_, agents_.begin() + settings.agent_count, {}, [](const ChosenAgent& agent) {
      return std::tuple(agent.rank, agent.squared_distance, agent.id);
    });
    agents_.resize(room);
  }
  if (settings.agent_order == Order::nearest) {
    std::ranges::sort(agents_, {}, [](const ChosenAgent& agent) {
      return std::tuple(agent.rank != ChosenAgent::subject, !agent.is_seen_now, agent.squared_distance, agent.id);
    });
  } else {
    const bool has_subject = settings.subjects != SubjectChoice::Kind::scene;
    std::ranges::sort(agents_, {}, [has_subject](const ChosenAgent& agent) {
      return std::pair(has_subject && agent.rank != ChosenAgent::subject, agent.track);
    });
  }
  std::ranges::fill(rows_, no_row);
  for (std::uint32_t row = 0; row < agents_.size(); ++row) rows_[agents_[row].track] = row;
}

}  // namespace rasterfeed::scene
