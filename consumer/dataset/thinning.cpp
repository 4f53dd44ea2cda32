// Dataset::every_nth_frame.
#include <algorithm>
#include <map>

#include "consumer/dataset/dataset_impl.h"

namespace rasterfeed {
namespace {

/// Where a sample lies.
struct SampleFrame {
  std::uint32_t list_index;
  std::uint64_t scene;
  std::uint64_t frame;  ///< Within the scene.
};

SampleFrame frame_of(const Dataset::Impl& dataset, std::int64_t index) {
  const Dataset::Impl::Entry sample = dataset.entry(index);
  const Place place = dataset.place_of(sample);
  const Scenes& scenes = dataset.source_at(sample.list_index).scenes;
  return {sample.list_index, place.scene, place.frame - scenes.scene_frames[place.scene].begin};
}

/// Whether this is the frame from which a benchmark predicts.
bool is_present(const Dataset::Impl& dataset, const SampleFrame& at) {
  const std::optional<ScenarioColumns>& scenarios = dataset.source_at(at.list_index).scenarios;
  return at.frame + 1 == dataset.listed[at.list_index].chop ||
         (scenarios && at.frame == scenarios->scene_present[at.scene]);
}

/// Adds the samples of the emptied sources whose frame lies a multiple of `step` after their scene's first sample.
void refill(const Dataset::Impl& dataset, std::uint64_t step, const std::vector<bool>& is_emptied,
            std::vector<std::int64_t>& kept) {
  std::vector<std::pair<std::int64_t, SampleFrame>> samples;
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::uint64_t> first_frames;
  for (std::int64_t index = 0; index < dataset.size; ++index) {
    if (!is_emptied[dataset.entry(index).list_index]) continue;
    const SampleFrame at = samples.emplace_back(index, frame_of(dataset, index)).second;
    std::uint64_t& first = first_frames.try_emplace({at.list_index, at.scene}, at.frame).first->second;
    first = std::min(first, at.frame);
  }
  for (const auto& [index, at] : samples) {
    if ((at.frame - first_frames.at({at.list_index, at.scene})) % step == 0) kept.push_back(index);
  }
  std::ranges::sort(kept);
}

std::vector<std::int64_t> thinned_indices(const Dataset::Impl& dataset, std::uint64_t step) {
  std::vector<std::int64_t> kept;
  std::vector<bool> keeps_some(dataset.listed.size());
  std::vector<bool> is_emptied(dataset.listed.size());
  for (std::int64_t index = 0; index < dataset.size; ++index) {
    const SampleFrame at = frame_of(dataset, index);
    if (at.frame % step == 0 || is_present(dataset, at)) {
      kept.push_back(index);
      keeps_some[at.list_index] = true;
    }
    is_emptied[at.list_index] = !keeps_some[at.list_index];
  }
  if (std::ranges::count(is_emptied, true) > 0) refill(dataset, step, is_emptied, kept);
  return kept;
}

}  // namespace

Dataset Dataset::every_nth_frame(std::int64_t n) const {
  if (n < 1) fail_input("every_nth_frame is {}; give a step from 1", n);
  if (n == 1) return *this;
  Impl thinned = *subset(thinned_indices(*impl_, n)).impl_;
  thinned.listed = impl_->listed;  // Unlike other subsets, thinning holds no frame out of closed loops.
  return Dataset(std::move(thinned));
}

}  // namespace rasterfeed
