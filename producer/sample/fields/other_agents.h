#pragma once

#include "common/config/config.h"
#include "common/sample/record.h"
#include "producer/sample/fields/steps.h"

namespace rasterfeed {

/// The agents around the subject that l5kit's vectors describe.
class OtherAgents {
 public:
  /// Takes the nearest agents of the present frame, and then the nearest of the history.
  void choose(const View& view);

  std::size_t size() const { return places_.size(); }
  /// Of an agent's rows in the history, the one that is nearest to the subject.
  StateRef nearest_state(std::size_t agent) const { return {false, nearest_[agent].row}; }

  /// These call `visit(place, state)` for each state, with its place in an array of agents by steps.
  template <typename Visit>
  void visit_history(const View& view, const Visit& visit) const {
    visit_steps(view, 0, -1, view.config.vectors.history_num_frames_agents + 1, history_steps(view.config) + 1, visit);
  }
  template <typename Visit>
  void visit_future(const View& view, const Visit& visit) const {
    visit_steps(view, 1, 1, view.config.future_num_frames, view.config.future_num_frames, visit);
  }

  /// Writes the parts `other_agents` and `other_futures`, if the record has them.
  void write(const View& view, const Record& record) const;

 private:
  struct Candidate {
    double distance;
    std::uint32_t step, row;
  };

  void add_candidates(const View& view, int step, std::uint64_t frame);

  template <typename Visit>
  void visit_steps(const View& view, int first, int direction, int count, std::size_t room, const Visit& visit) const {
    for (int i = 0; i < count && size() > 0; ++i) {
      const std::optional<std::uint64_t> frame = frame_of_step(view, first + direction * i);
      if (!frame) break;
      places_.visit_rows(view.world, *frame, [&](std::size_t agent, std::uint64_t row) {
        visit(agent * room + i, StateRef{false, row});
      });
    }
  }

  TrackPlaces places_;
  std::vector<Candidate> candidates_;
  std::vector<Candidate> nearest_;  ///< For each agent that was taken.
};

}  // namespace rasterfeed
